// The daemon's HTTP API. Addresses are relative, so the page also works under a proxy's prefix.

const tokenKey = 'tablecue-token';
const patienceMs = 30000;
const resendMs = 15 * 60 * 1000;
let reads = new AbortController();

export class ApiError extends Error {
  // The status is 0 if no answer came.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// It lasts as long as the browser's tab.
export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

// A template tag that makes each value one segment of a path.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(address, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0)).toString();
  return text ? `${address}?${text}` : address;
}

export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

export async function send(address, options = {}) {
  const patience = AbortSignal.timeout(patienceMs);
  const signal = options.method ? patience : AbortSignal.any([patience, reads.signal]);
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response;
  try {
    response = await fetch(address, { signal, headers, cache: 'no-store', ...options });
    await response.clone().arrayBuffer(); // An answer that breaks off is none.
  } catch {
    throw new ApiError(0, 'The daemon does not answer.');
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error?.message ?? `The answer has status ${response.status}.`);
}

// A version may have 63 bits, which a number would round.
const keepDigits = (_key, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? context.source : value;

const parse = async (response) => JSON.parse(await response.text(), keepDigits);

export const get = async (address, query) => parse(await send(withQuery(address, query)));

export const post = async (address, body = {}) =>
  parse(await send(address, { method: 'POST', body: JSON.stringify(body) }));

// For requests that start runs. One whose answer was lost keeps its token for a while, also over a reload, so that
// trying again starts nothing twice. `remarks` may differ between the tries.
export async function postOnce(address, body, remarks) {
  const key = `tablecue-unanswered ${address} ${JSON.stringify(body)}`;
  const earlier = JSON.parse(sessionStorage.getItem(key));
  const name =
    earlier?.until > Date.now() ? earlier.name : `page-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;
  sessionStorage.setItem(key, JSON.stringify({ name, until: Date.now() + resendMs }));
  const reply = await post(address, { ...body, ...remarks, token: name });
  sessionStorage.removeItem(key);
  return reply;
}

// For a part that a view can do without.
export function nullIfMissing(error) {
  if (error.status === 404) return null;
  throw error;
}
