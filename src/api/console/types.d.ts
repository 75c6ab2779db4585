// The types that several of the console's modules share. Only the type checker reads this.

/** Fills `root`, and works until the signal aborts. `name` is the object in the address. */
type Page = (root: HTMLElement, name: string | undefined, signal: AbortSignal) => Promise<void>;

interface Progress {
  phase: string;
  rows_loaded: number;
  rows_to_load: number;
  rows_done?: number;
  rows_expected?: number;
}

/** From GET /v1/views. */
interface ViewStatus {
  name: string;
  state: string;
  key: string[] | null;
  rows: number | null;
  lag_ms: number | null;
  position: string | null;
  progress: Progress | null;
  replacement?: { progress: Progress | null };
}

/** From GET /v1/flow. */
interface FlowNode {
  id: string;
  kind: string;
  name: string;
  inputs: string[];
  class?: string;
  state?: string;
  error?: string;
  rows?: number;
  lag_ms?: number;
  changes?: number;
  reads?: number;
  progress?: Progress;
}

interface Flow {
  time_ms: number;
  nodes: FlowNode[];
}

/** From GET /v1/connector-classes. */
interface ConnectorOption {
  name: string;
  type: string;
  required: boolean;
  important: boolean;
  default?: string;
  choices?: string[];
  doc?: string;
}

interface ConnectorClass {
  class: string;
  alias?: string;
  type: string;
  options: ConnectorOption[];
}

interface Point {
  time: number;
  value: number | null;
}

/** Access to JSON's source text, which TypeScript's own library lacks. */
interface JSON {
  parse(text: string, reviver: (key: string, value: any, context: { source: string }) => any): any;
  rawJSON(text: string): object;
  isRawJSON(value: unknown): boolean;
}
