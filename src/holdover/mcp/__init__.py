"""The front end for agents: tools over the Model Context Protocol."""
