# A board as Kandev exports it. Each profile has a conversation of its own, so the model that
# implements has not seen the plan. `kandev-workflow migrate` turns the Codex pins into rules.
version: 1
type: kandev_workflow
workflows:
  - name: Pinned
    steps:
      - name: Plan
        position: 0
        is_start_step: true
        prompt: Plan the change.
        agent_profile: {agent_name: Codex, model: gpt-6.2-sol}
        events:
          on_enter:
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next
      - name: Implement
        position: 1
        prompt: Carry out the plan.
        agent_profile: {agent_name: Codex, model: gpt-6-luna}
        events:
          on_enter:
            - type: auto_start_agent
          on_turn_complete:
            - type: move_to_next
      # A second opinion, from another agent.
      - name: Review
        position: 2
        prompt: Review the change.
        agent_profile: {agent_name: Claude, model: opus}
        events:
          on_enter:
            - type: auto_start_agent
      - name: Done
        position: 3
