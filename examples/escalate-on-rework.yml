# Find the cause, and try a fix cheaply. If the reviewers reject it, rework it with more thought, in the
# same conversation. `keep` says that a step is meant to run with whatever arrives.
version: 1
type: kandev_workflow
workflows:
  - name: Escalate on rework
    # Kandev skips the rule of the step that a task is created in, so the default must be strong enough.
    agent_profile: {agent_name: Claude, model: opus}
    steps:
      - name: Diagnose
        position: 0
        color: bg-purple-500
        is_start_step: true
        allow_manual_move: true
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: claude, operation: set, model: opus, config_options: {effort: max}}
            - type: auto_start_agent

      - name: First try
        position: 1
        color: bg-blue-500
        allow_manual_move: true
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: claude, operation: set, model: haiku, config_options: {effort: low}}
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next

      - name: Review
        position: 2
        color: bg-yellow-500
        allow_manual_move: true
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: claude, operation: keep}
            - type: clear_decisions
            - type: queue_run_for_each_participant
              config: {role: reviewer, reason: review_started}
          on_turn_complete:
            - type: move_to_step
              config:
                step_position: 4
                if: {wait_for_quorum: {role: reviewer, threshold: all_approve}}
            - type: move_to_step
              config:
                step_position: 3
                if: {wait_for_quorum: {role: reviewer, threshold: any_reject}}

      - name: Rework
        position: 3
        color: bg-red-500
        allow_manual_move: true
        prompt: The reviewers rejected the change. Find the cause before you try again.
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: claude, operation: set, model: opus, config_options: {effort: max}}
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_previous

      - name: Done
        position: 4
        color: bg-green-500
        allow_manual_move: true
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: claude, operation: keep}
