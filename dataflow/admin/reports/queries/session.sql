-- name: begin_snapshot()#
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;

-- name: allow_memory()#
-- For this transaction's sorts and sums. What doesn't fit goes to disk.
SET LOCAL work_mem = '128MB';

-- name: plan_for_all_rows()#
-- A cursor is otherwise planned for its first rows, and walks an index through the whole ledger.
SET LOCAL cursor_tuple_fraction = 1;
SET LOCAL work_mem = '64MB';
