// Where the reader is. It is all in the address and its history entry, so Back and a reload keep it.

import { withQuery } from './api.js';

const typingPauseMs = 200;
let typingTimer;
let scrollTimer;

// Asks for the view to be drawn again now.
export const refresh = () => dispatchEvent(new Event('refresh'));

export function currentRoute() {
  const [, address, query] = location.hash.match(/^([^?]*)\??(.*)$/);
  const [, section = 'jobs', item] = address.split('/').filter(Boolean);
  return { address: address || '#/jobs', section, item, query: Object.fromEntries(new URLSearchParams(query)) };
}

// The address of the same view, with some of its query changed.
export const changed = (route, changes) => withQuery(route.address, { ...route.query, ...changes });

// For a change too small to be a step for Back.
export function amend(changes, { isTyping = false } = {}) {
  history.replaceState(history.state, '', changed(currentRoute(), changes));
  clearTimeout(typingTimer);
  typingTimer = setTimeout(refresh, isTyping ? typingPauseMs : 0);
}

// A list's parameter holds the tokens of all pages up to the present one, since the daemon only pages forwards.
export const pageTrail = (route, parameter = 'page') => route.query[parameter]?.split(' ') ?? [];
export const pageToken = (route, parameter) => pageTrail(route, parameter).at(-1);

export const savedScroll = () => history.state?.scroll;

// `isSettled` is false while the screen still shows the place before.
export function keepScroll(isSettled) {
  const save = () => isSettled() && history.replaceState({ scroll: scrollY }, '');
  history.scrollRestoration = 'manual';
  addEventListener('click', save, { capture: true });
  addEventListener('scroll', () => {
    clearTimeout(scrollTimer);
    scrollTimer = setTimeout(save, 150); // Browsers limit how often an entry may change.
  });
}
