"""JavaScript and TypeScript scripts: compiling them on the user's Node.js, and their types."""
