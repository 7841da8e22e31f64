-- A measure takes a column. Without `security_invoker`, a view has its owner's rights.
create view response_times with (security_invoker) as
select tickets.id, organisation_id, opened_at, closed, first_reply.author_id,
    (extract(epoch from first_reply.sent_at - opened_at) / 60)::bigint as minutes
from tickets left join lateral (
    select author_id, sent_at from messages
    where ticket_id = tickets.id and author_id is not null
    order by sent_at limit 1
) first_reply on true;
