"""Templates and their branches: saves, bumps, migrations and merges."""
