-- What an owner had installed for a skill, beyond what it declares. Environments are rebuilt from this.
CREATE TABLE packages (
    -- Empty for commands that run for no skill.
    skill_key TEXT NOT NULL,
    manager TEXT NOT NULL,
    name TEXT NOT NULL,
    requirement TEXT NOT NULL,
    -- What the skill declared under that name at the time.
    replaces TEXT NOT NULL,
    PRIMARY KEY (skill_key, manager, name)
) WITHOUT ROWID;

-- One question may now offer several grants.
UPDATE approvals SET grant_offer = '[' || grant_offer || ']' WHERE grant_offer IS NOT NULL;
