-- For counting what one person has waiting, and listing what failed, however much else is stored.
CREATE INDEX turns_not_done ON turns (status, person) WHERE status != 'done';
