# The mistake that `kandev-workflow check` is for: settings stay until a rule changes them, so the
# review runs on the cheap model. The cure is a default profile, and a `set` in each step that prompts.
version: 1
type: kandev_workflow
workflows:
  - name: Quick fix
    steps:
      - name: Plan
        position: 0
        is_start_step: true
        events:
          on_enter:
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Implement
        position: 1
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - agent_name: codex
                    operation: set
                    model: gpt-6-luna
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Review
        position: 2
        events:
          on_enter:
            - type: auto_start_agent
