-- Turns that were saved as test cases. They outlive the turn.
CREATE TABLE eval_cases (
    turn_id TEXT NOT NULL,
    -- Empty for a turn that used no skill.
    skill_id TEXT NOT NULL,
    scope TEXT NOT NULL,
    prompt TEXT NOT NULL,
    expected_output TEXT NOT NULL,
    PRIMARY KEY (skill_id, turn_id)
);
