# Starts on the model that a person picks, changes it, and restores it.
version: 1
type: kandev_workflow
workflows:
  - name: Plan, implement, review
    steps:
      - name: Plan
        position: 0
        color: bg-purple-500
        is_start_step: true
        allow_manual_move: true
        prompt: |
          {{task_prompt}}

          Write a plan that a less capable model could follow. Change no files yet.
        events:
          on_enter:
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Implement
        position: 1
        color: bg-blue-500
        allow_manual_move: true
        prompt: Carry out the plan above, and run the tests.
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - agent_name: codex
                    operation: set
                    model: gpt-6-luna
                    config_options:
                      reasoning_effort: medium
                  - agent_name: claude
                    operation: set
                    model: sonnet
                    config_options:
                      effort: low
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Review
        position: 2
        color: bg-yellow-500
        allow_manual_move: true
        prompt: Review the change against your plan, and correct what is wrong.
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: codex, operation: restore_original}
                  - {agent_name: claude, operation: restore_original}
            - type: auto_start_agent

      - name: Done
        position: 3
        color: bg-green-500
        allow_manual_move: true
