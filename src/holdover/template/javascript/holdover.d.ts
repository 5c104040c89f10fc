// What a Holdover logic node or computed field is given. `holdover template types` writes this file.

/** The activation that is running. */
declare const context: HoldoverContext

/** What a slot, an input or an output can hold. A BigInt is an integer past 2^53. */
type JSONValue =
  null | boolean | number | bigint | string | JSONValue[] | { [key: string]: JSONValue }

/** `task` forgets the value with the task. `taskTemplate` keeps it for the next run. */
type StoreBinding = 'task' | 'taskTemplate'

/** What `advance` orders. A list is ordered member by member. */
type StoreCursor = number | bigint | string | StoreCursor[]

/** One named value. Its calls are made in order, and all end before the activation does. */
interface StoreSlot<T = JSONValue> {
  /** The latest confirmed value from any process, or null if there is none. */
  get(): Promise<T | null>
  /** Replaces the value. Resolves once the write would survive a power cut. */
  set(value: T | null): Promise<void>
  /** Gives the name back. Writing null does not. */
  delete(): Promise<void>
  /** Atomically writes `change(value)`. If another writer comes between, `change` is called again. */
  update(change: (value: T | null) => T): Promise<T>
  /** Atomically adds to a number, which starts at 0, and gives the sum. */
  increment(by?: T & (number | bigint)): Promise<T & (number | bigint)>
  /** Atomically writes `value` if the slot holds `expected`, and says whether it did. */
  compareAndSet(expected: T | null, value: T | null): Promise<boolean>
  /**
   * Atomically writes `value` if it is past the stored one, and says whether it did.
   * Values with no sure order are refused. `{ by: 'text' }` orders strings by character.
   */
  advance(value: T & StoreCursor, options?: { by?: 'text' }): Promise<boolean>
}

/** The verb says who can read a slot, and the binding how long it lives. Asking costs nothing. */
interface NodeStore {
  /** A slot of this node alone, or in a computed field, of this node's fields. */
  private<T = JSONValue>(name: string, binding?: StoreBinding): StoreSlot<T>
  /** A slot of every node of the task or template. */
  shared<T = JSONValue>(name: string, binding?: StoreBinding): StoreSlot<T>
}

interface HoldoverContext {
  /** The upstream node's output, or with several inputs, an object of them by node id. */
  readonly input: any
  /** The node's `config`, with its computed fields. */
  readonly configuration: Record<string, any>
  readonly store: NodeStore
  /** The task's secrets by name. Assign to it to declare one that the script has obtained. */
  readonly secrets: Record<string, string>
  readonly taskId: number
  /** Lines for whoever watches the run, scrubbed. */
  readonly debug: ((...data: unknown[]) => void) &
    Record<'log' | 'info' | 'warn' | 'error', (...data: unknown[]) => void>
  /** Whether the run is ending, so that the script should stop. */
  readonly terminated: boolean
  /** Aborts when `terminated` becomes true: pass it to `fetch` or a timer. */
  readonly signal: AbortSignal
  /** Whether this message was deferred, and `holdover task resume` has brought it back. */
  readonly resumed: boolean
  /** Return this to send `value` down the wires `node.name` alone. */
  toOutput(name: string | null, value: unknown): unknown
  /** Stops here, and gets the same message and configuration again in `delay` milliseconds. */
  retry(delay?: number): never
  /** Stops here, and fails the node. */
  abort(reason?: unknown): never
  /** Once the script returns, stores its message until `holdover task resume`. */
  defer(reason?: unknown): void
}
