// A browser has six connections to a server. Pictures that may be slow get two of them.

const waiting = [];
let running = 0;

export async function inTurn(work) {
  if (running < 2) running += 1;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    return await work();
  } finally {
    if (waiting.length) waiting.shift()();
    else running -= 1;
  }
}
