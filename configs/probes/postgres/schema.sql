-- Whoever edits a row sets its updated_at. The index makes the probe one look-up.
create table orders (id bigint primary key, amount numeric not null, updated_at timestamptz not null default now());
create index on orders (updated_at);
create table orders_copy (like orders including all);
