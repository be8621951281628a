description: Find the cause of a fault, fix it, prove the fix and review it
kind: fix
steps:
  - name: fix
    agent: implementation
    prompt: >-
      Reproduce the fault and find its cause. Then make the smallest change that removes the
      cause. Say what the cause was.
  - name: test
    agent: test
    prompt: >-
      Add a test that fails without the fix and passes with it, unless there is one already.
      Run the tests around the change.
  - name: review
    agent: review
    prompt: >-
      Review the fix and its test. Check that it removes the cause and not only the symptom,
      and whether the same fault is elsewhere.
