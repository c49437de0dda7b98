// Sending the files of a new run. The browser streams each from its disk.

import { send } from "./api.js";

const AT_ONCE = 4;

export const nameOf = (file) => file.webkitRelativePath || file.name;

export class Upload {
  id = crypto.randomUUID();
  #ending = new AbortController();

  /** Calls `progress(count, bytes)` as each file arrives. */
  async send(files, progress) {
    const left = files.values();
    let [count, bytes] = [0, 0];
    const sendInTurn = async () => {
      for (const file of left) {
        await this.#sendOne(file);
        progress(++count, (bytes += file.size));
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, sendInTurn));
  }

  async #sendOne(file) {
    const path = nameOf(file).split("/").map(encodeURIComponent).join("/");
    try {
      await send("PUT", `/uploads/${this.id}/${path}`, file, this.#ending.signal);
    } catch (error) {
      // To a browser, a file that has changed since it was chosen is a failed connection.
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new Error(`${nameOf(file)} cannot be read, or has changed. Choose it again.`);
        });
      throw error;
    }
  }

  discard() {
    this.#ending.abort();
    send("DELETE", `/uploads/${this.id}`).catch(() => "The server erases it after an hour.");
  }
}
