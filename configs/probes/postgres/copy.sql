-- `since` is empty in the first run. It reaches back for transactions that committed late, and is safe to rerun.
insert into orders_copy
select * from orders
where updated_at >= coalesce(nullif(:'since', '')::timestamptz - interval '5 minutes', '-infinity')
on conflict (id) do update set amount = excluded.amount, updated_at = excluded.updated_at;
