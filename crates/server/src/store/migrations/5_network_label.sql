-- A session says whether it holds the network. Until now only its proxy login showed that.
UPDATE sessions SET record = json_set(record, '$.session.holdsNetwork', json('true'))
WHERE json_valid(record) AND id IN (SELECT session_id FROM proxy_logins);
