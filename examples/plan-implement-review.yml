# Plan on a strong model, implement on a cheaper one, and review on the strong one again, all in one
# conversation. Each step that prompts names its model and effort in full, so it runs on them whichever
# way a card is dragged. Use the model and option ids that your agent lists.
version: 1
type: kandev_workflow
workflows:
  - name: Plan, implement, review
    # Kandev skips the rule of the step that a task is created in, so the default must be strong enough.
    agent_profile: {agent_name: Codex, model: gpt-6.2-sol}
    steps:
      # Start task passes over this column, and runs Plan on the default. Give that profile Plan's effort.
      - name: Backlog
        position: 0
        color: bg-neutral-400
        is_start_step: true
        allow_manual_move: true

      - name: Plan
        position: 1
        color: bg-purple-500
        allow_manual_move: true
        prompt: |
          {{task_prompt}}

          Write a plan that a less capable model could follow. Change no files yet.
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: codex, operation: set, model: gpt-6.2-sol, config_options: {reasoning_effort: high}}
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Implement
        position: 2
        color: bg-blue-500
        allow_manual_move: true
        prompt: Carry out the plan above, and run the tests.
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: codex, operation: set, model: gpt-6-luna, config_options: {reasoning_effort: medium}}
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Review
        position: 3
        color: bg-yellow-500
        allow_manual_move: true
        prompt: Review the change against your plan, and correct what is wrong.
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: codex, operation: set, model: gpt-6.2-sol, config_options: {reasoning_effort: high}}
            - type: auto_start_agent

      # `keep` says that a step is meant to run with whatever arrives.
      - name: Done
        position: 4
        color: bg-green-500
        allow_manual_move: true
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: codex, operation: keep}
