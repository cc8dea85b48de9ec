create table t(id integer primary key, k text, v text);

with recursive c(i) as (select 1 union all select i + 1 from c where i < 300000)
insert into t select i, printf('k%d', i * 7919 % 10007), json_object('a', i, 'b', hex(i * i)) from c;

create index x on t(k);

select k, count(*), sum(json_extract(v, '$.a')), length(group_concat(v)) from t group by k order by k;
