"""MariaDB with its own vector index and with hopvec's. Run scripts/compare-mariadb-server."""
