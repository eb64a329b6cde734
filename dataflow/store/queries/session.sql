-- name: set_time_formats()#
-- PgBouncer keeps these two for each client, so they reach nobody else.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';

-- name: configure_transaction()#
-- Whatever the server's defaults. It should also notice soon when we are gone, and free our locks.
SET LOCAL lock_timeout = '10s';
SET LOCAL statement_timeout = 0;
SET LOCAL jit = off;
SET LOCAL tcp_keepalives_idle = 15;
SET LOCAL tcp_keepalives_interval = 5;
SET LOCAL tcp_keepalives_count = 3;
SET LOCAL tcp_user_timeout = '60s';

-- name: lift_transaction_timeout()#
SET LOCAL transaction_timeout = 0;

-- name: begin_snapshot()#
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;

-- name: allow_memory()#
-- For this transaction's sorts and sums. What doesn't fit goes to disk.
SET LOCAL work_mem = '128MB';
SET LOCAL cursor_tuple_fraction = 1;  -- our cursors are read to their end
