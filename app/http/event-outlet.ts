// The way from an event stream to its reader. Sending never waits, so a slow reader holds only what it has not taken
// yet. That is counted for the whole process, and readers who do not take it are cut off.
import type { ServerResponse } from 'node:http';
import { limits } from '../../src/limits.ts';

/** A few of these wait further down, where they are not counted. */
const PIECE_BYTES = 64 * 1024;

/** Those with something unsent. The first has had it the longest. */
const behind = new Set<Outlet>();
let unsentBytes = 0;

export class Outlet {
  readonly body: ReadableStream<Uint8Array>;
  /** Resolves once the connection has let go of everything. */
  readonly closed: Promise<void>;
  /** It takes nothing more. */
  hasEnded = false;
  readonly #response: Pick<ServerResponse, 'destroy' | 'once' | 'destroyed'>;
  #pieces: Uint8Array[] = [];
  #onPiece = (): void => {};
  #onTaken = (): void => {};
  #hasTaken = true;

  constructor(response: Pick<ServerResponse, 'destroy' | 'once' | 'destroyed'>) {
    this.#response = response;
    this.body = new ReadableStream({ pull: (controller) => this.#pull(controller) }, { highWaterMark: 0 });
    const checks = setInterval(() => this.#check(), limits.streamStallMs);
    this.closed = new Promise<void>((resolve) =>
      response.destroyed ? resolve() : response.once('close', resolve),
    ).then(() => {
      clearInterval(checks);
      this.#drop();
    });
  }

  write(text: string): void {
    if (this.hasEnded) return;
    const bytes = new TextEncoder().encode(text);
    // Copies, since a view would keep the whole event in memory.
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) this.#pieces.push(bytes.slice(at, at + PIECE_BYTES));
    if (!behind.has(this)) this.#hasTaken = true;
    behind.add(this);
    unsentBytes += bytes.length;
    for (const slowest of behind) {
      if (unsentBytes <= limits.unsentStreamBytes) break;
      slowest.cutOff();
    }
    this.#onPiece();
  }

  /** Resolves once the reader has taken all that was written, or is gone. */
  async taken(): Promise<void> {
    if (this.#pieces.length > 0) await new Promise<void>((resolve) => (this.#onTaken = resolve));
  }

  /** What was written is still sent. */
  end(): void {
    if (!this.hasEnded) this.#hasTaken = true;
    this.hasEnded = true;
    this.#onPiece();
  }

  cutOff(): void {
    this.#drop();
    this.#response.destroy();
  }

  #drop(): void {
    while (this.#take());
    this.end();
  }

  async #pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    while (this.#pieces.length === 0 && !this.hasEnded) await new Promise<void>((resolve) => (this.#onPiece = resolve));
    const piece = this.#take();
    if (piece) controller.enqueue(piece);
    else controller.close();
  }

  #take(): Uint8Array | undefined {
    const piece = this.#pieces.shift();
    unsentBytes -= piece?.length ?? 0;
    this.#hasTaken = true;
    if (this.#pieces.length > 0) return piece;
    behind.delete(this);
    this.#onTaken();
    return piece;
  }

  #check(): void {
    if (!this.#hasTaken && (this.hasEnded || this.#pieces.length > 0)) this.cutOff();
    this.#hasTaken = false;
  }
}
