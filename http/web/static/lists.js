// Searching, filtering and paging a list.

import { html } from './dom.js';
import { empty, muted } from './parts.js';
import { amend, changed, pageTrail } from './place.js';

export const searchBox = (route, label) =>
  html('input', {
    type: 'search',
    placeholder: label,
    'aria-label': label,
    value: route.query.search ?? '',
    oninput: ({ target }) => amend({ search: target.value, page: null }, { isTyping: true }),
  });

export const filtered = (route, changes) => changed(route, { page: null, ...changes });

export const chip = (text, href, isChosen) =>
  html('a', { class: 'chip', 'aria-current': isChosen && 'true', href }, text);

// One for each value of a parameter, after one for all.
export const chips = (route, parameter, values, textOf = (value) => value) =>
  html(
    'nav',
    { class: 'actions', 'aria-label': `Filter by ${parameter}` },
    [undefined, ...values].map((value) =>
      chip(value ? textOf(value) : 'all', filtered(route, { [parameter]: value }), route.query[parameter] === value),
    ),
  );

// The filters that a link has set, each with a way to take it off.
export const setFilters = (route, parameters) =>
  parameters
    .filter((name) => route.query[name])
    .map((name) => chip(`${name}: ${route.query[name]} ×`, filtered(route, { [name]: null }), true));

// A filtered page may be empty and yet not the last.
export function nothingListed(route, nextToken, noun, whenUnfiltered) {
  if (nextToken) return empty(`No ${noun} on this page fits. One on the next may.`);
  if (Object.keys(route.query).length === 0) return empty(whenUnfiltered);
  return empty(`No ${noun} fits. `, html('a', { href: route.address }, `Show all ${noun}s`));
}

export const pageLinks = (...children) =>
  children.some(Boolean) && html('nav', { class: 'pager', 'aria-label': 'Pages' }, children);

export function pager(route, nextToken, parameter = 'page') {
  const trail = pageTrail(route, parameter);
  const link = (tokens, text) =>
    html('a', { class: 'button', 'data-key': text, href: changed(route, { [parameter]: tokens.join(' ') }) }, text);
  return pageLinks(
    trail.length > 0 && muted(`Page ${trail.length + 1}`),
    trail.length > 1 && link([], 'First page'),
    trail.length > 0 && link(trail.slice(0, -1), 'Previous page'),
    nextToken && link([...trail, nextToken], 'Next page'),
  );
}
