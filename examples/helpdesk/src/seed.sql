insert into organisations (slug, name) values ('acme', 'Acme'), ('globex', 'Globex');
insert into users (organisation_id, email) select id, 'agent@' || slug || '.test' from organisations;

select set_config('app.organisation', id::text, true) from organisations where slug = 'acme';
insert into articles (title, body) values ('Refunds', 'Acme refunds any order within 30 days.');

select set_config('app.organisation', id::text, true) from organisations where slug = 'globex';
insert into articles (title, body) values ('Refunds', 'Globex gives store credit.');
