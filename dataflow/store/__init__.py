"""PostgreSQL: migrations and named queries in .sql files, and the functions that run them."""
