// Requests, replies and notices over one DEALER socket: "Frames" in docs/protocol.md.

import { decode, encode } from "@msgpack/msgpack";
import { Dealer } from "zeromq";

const VERSION = 1;

/** The daemon said no. `code` is one of the protocol's. */
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Connection {
  #socket;
  #awaited = new Map();
  #lastId = 0;
  #cutOff = false;
  #sending = Promise.resolve();

  constructor(endpoint, { keys, silence, onNotice, warn }) {
    Object.assign(this, { endpoint, keys, silence, onNotice, warn });
    this.#open();
  }

  /** The reply's `ok`, or null after a silence. Throws a Refusal. */
  async call(op, fields = {}) {
    if (this.#socket.closed) return null;
    const id = ++this.#lastId;
    const answer = new Promise((resolve) => this.#awaited.set(id, resolve));
    // TCP can take minutes to notice a dead link.
    const timer = setTimeout(() => this.#reopen(), this.silence * 1000);
    this.#send(encode({ v: VERSION, id, op, ...fields }));
    const reply = await answer;
    clearTimeout(timer);
    this.#awaited.delete(id);
    if (reply?.error) throw new Refusal(reply.error);
    return reply?.ok ?? null;
  }

  close() {
    this.#socket.close();
    for (const resolve of this.#awaited.values()) resolve(null);
  }

  #open() {
    const curve = this.keys && {
      curveServerKey: this.keys.daemon,
      curvePublicKey: this.keys.public,
      curveSecretKey: this.keys.secret.trim(), // a key file ends its line
    };
    this.#socket = new Dealer({ linger: 0, ipv6: this.endpoint.includes("["), ...curve });
    this.#socket.connect(this.endpoint);
    this.#listen(this.#socket);
  }

  #reopen() {
    // A daemon gives a key that it does not know no answer at all.
    const doubt = "is it running, and are the keys right?";
    if (!this.#cutOff) this.warn(`no answer from ${this.endpoint}; ${doubt}`);
    this.#cutOff = true;
    this.close();
    this.#open();
  }

  // zeromq allows one send at a time. One that fails is a silence to its caller.
  #send(frame) {
    const socket = this.#socket;
    this.#sending = this.#sending.then(() => socket.send(frame)).catch(() => {});
  }

  async #listen(socket) {
    for await (const [frame] of socket) {
      const message = decode(frame);
      this.#cutOff = false;
      if ("id" in message) this.#awaited.get(message.id)?.(message);
      else this.onNotice(message);
    }
  }
}
