"""JavaScript and TypeScript scripts, run by one Node.js process for the whole run."""
