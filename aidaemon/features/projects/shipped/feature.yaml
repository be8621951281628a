description: Make a change, test it and review it
kind: feature
steps:
  - name: implement
    agent: implementation
    prompt: >-
      State in a few checkable lines what must be true when the task is done. Then make it so.
  - name: test
    agent: test
    prompt: >-
      Test each of those lines, with the edge cases, where a test can. Run the tests around
      the change.
  - name: review
    agent: review
    prompt: >-
      Review the change and its tests against the task. Name anything that was asked for and is
      missing, and anything that was not asked for.
