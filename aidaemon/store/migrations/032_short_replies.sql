-- For knowing a short marked reply when it comes back. Its words are in too many others.
CREATE INDEX short_marked_replies ON turns (reply, scope)
    WHERE length(reply) BETWEEN 1 AND 200 AND json_extract(trace, '$.mark') != '';
