/** Importing this types the two elements in React's JSX. It needs `@types/react`, and holds no code. @module */
import type { DetailedHTMLProps, HTMLAttributes } from "react";

import type { FieldChange, ModelSelector, OptionsNeeded, RuleEditor, StepChange } from "./elements/index.js";

type Props<Element extends HTMLElement, Own extends keyof Element> = DetailedHTMLProps<HTMLAttributes<Element>, Element> & Partial<Pick<Element, Own>>;

declare module "react" {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- React's types have it so.
  namespace JSX {
    interface IntrinsicElements {
      "kandev-rule-editor": Props<RuleEditor, "editor" | "step"> & {
        onstepchange?: (event: CustomEvent<StepChange>) => void;
        onoptionsneeded?: (event: CustomEvent<OptionsNeeded>) => void;
      };
      "kandev-model-selector": Props<ModelSelector, "fields" | "disabled"> & {
        onfieldchange?: (event: CustomEvent<FieldChange>) => void;
      };
    }
  }
}
