// Chooses the view that the address names, and keeps it up to date.

import { leaveView, setMayOperate } from './actions.js';
import { ApiError, get, token } from './api.js';
import { setViewTrouble, watchConnection } from './connection.js';
import { html, patch } from './dom.js';
import { sentence, setDaemonTime } from './format.js';
import { graphView } from './graph.js';
import { alertsView, auditView, runsView } from './history.js';
import { jobView } from './job.js';
import { jobsView } from './jobs.js';
import { badge, card, empty, heading } from './parts.js';
import { currentRoute, keepScroll, refresh, savedScroll } from './place.js';
import { runView } from './run.js';
import { tablesView, tableView } from './tables.js';

const refreshMs = 1500;
const longestPauseMs = 10000;
const slowMs = 6000;
const restPerWork = 4; // A slow answer lengthens the pause, so an open page never keeps a busy daemon busy.

// The view of each section and of one item in it. A view makes a function from a route to the elements to show.
const sections = new Map([
  ['jobs', [jobsView, jobView]],
  ['runs', [runsView, runView]],
  ['tables', [tablesView, tableView]],
  ['graph', [graphView]],
  ['alerts', [alertsView]],
  ['audit', [auditView]],
]);

const main = document.querySelector('main');
const sectionLinks = [...document.querySelectorAll('.top nav a')];
const byId = (id) => document.getElementById(id);

let view = {};
let shownAddress = null;
let timer;
let isDrawing = false;
let isOutdated = false;
let wantsSearch = false;
let hasMoved = true; // The address is that of another history entry than the one on the screen.

function openView({ section, item }) {
  const makeView = sections.get(section)?.[item ? 1 : 0];
  try {
    if (makeView) return makeView(item && decodeURIComponent(item));
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
  }
  throw new ApiError(404, 'There is no such page.');
}

function signInForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(event.target.elements.token.value.trim());
    refresh();
  };
  const oninput = () => {
    token.forget();
    main.querySelector('.refusal')?.remove();
  };
  return html(
    'form',
    { class: 'card sign-in', onsubmit, oninput },
    html('h1', {}, 'Sign in'),
    html('p', { class: 'muted' }, 'Give a token with the scope read or operate. This tab keeps it until it is closed.'),
    html('input', { type: 'password', name: 'token', 'aria-label': 'Token', required: true, pattern: '[ -~]+' }),
    token.get() && html('p', { class: 'refusal', role: 'alert' }, 'That token is not known, or may not read.'),
    html('button', { class: 'primary' }, 'Sign in'),
  );
}

function show(address, nodes) {
  const isNew = address !== shownAddress;
  if (isNew) main.replaceChildren();
  else if (hasMoved && document.activeElement.matches('main input')) main.focus({ preventScroll: true }); // So that it updates.
  patch(main, nodes);
  if (isNew) {
    document.title = `${main.querySelector('h1').firstChild.textContent.trim()} · tablecue`;
    if (shownAddress !== null) main.focus({ preventScroll: true });
    main.querySelector(wantsSearch ? '[type=search]' : '[name=token]')?.focus();
    main.querySelector('.node[aria-current]')?.scrollIntoView({ inline: 'center' });
    wantsSearch = false;
    shownAddress = address;
  }
  if (isNew || hasMoved) scrollTo(0, savedScroll() ?? (isNew ? 0 : scrollY));
  hasMoved = false;
}

function showSummary(summary) {
  setDaemonTime(summary.now);
  setMayOperate(summary.may_operate);
  byId('instance').textContent = summary.instance === 'default' ? '' : summary.instance;
  byId('version').textContent = `tablecue ${summary.version}`;
  patch(byId('caller'), [
    summary.caller && html('span', {}, summary.caller),
    !summary.may_operate && badge('paused', 'read-only token'),
    summary.limited_to_jobs && badge('paused', 'some jobs only'),
  ]);
}

// A token that was given the summary is a good one, and only this view is not for it.
function showRefusal(route, error, summary) {
  if (error.status === 401 || (error.status === 403 && !summary)) {
    byId('caller').replaceChildren();
    return show('sign-in', [signInForm()]);
  }
  return show('refusal', [
    heading({ title: error.status === 404 ? 'Not found' : 'Refused' }),
    card(
      null,
      null,
      empty(
        sentence(error.message),
        ' ',
        html('a', { href: sections.has(route.section) ? `#/${route.section}` : '#/jobs' }, 'Back to the list'),
      ),
    ),
  ]);
}

async function draw() {
  const { hash } = location;
  const route = currentRoute();
  for (const link of sectionLinks) link.ariaCurrent = link.hash === `#/${route.section}` ? 'page' : null;
  byId('sign-out').hidden = !token.get();
  const slowTimer = setTimeout(setViewTrouble, slowMs, 'The daemon is slow to answer.');
  let summary;
  try {
    summary = await get('v1/summary');
    showSummary(summary);
    if (view.address !== route.address) view = { address: route.address, render: openView(route) };
    const nodes = await view.render(route, summary);
    if (hash === location.hash) show(route.address, nodes);
    setViewTrouble(null);
  } catch (error) {
    const isRefusal = error.status >= 400 && error.status < 500;
    if (isRefusal && hash === location.hash) showRefusal(route, error, summary);
    setViewTrouble(isRefusal ? null : error.message);
    if (!(error instanceof ApiError)) reportError(error);
  }
  clearTimeout(slowTimer);
}

// One drawing at a time, so that answers cannot overtake each other.
async function keepFresh() {
  clearTimeout(timer);
  isOutdated = true;
  if (isDrawing) return;
  isDrawing = true;
  let began;
  while (isOutdated) {
    isOutdated = false;
    began = performance.now();
    await draw();
  }
  isDrawing = false;
  const pause = Math.min(longestPauseMs, Math.max(refreshMs, restPerWork * (performance.now() - began)));
  const awaitsToken = shownAddress === 'sign-in' && byId('trouble').hidden;
  if (!document.hidden && !awaitsToken) timer = setTimeout(keepFresh, pause);
}

function moveAmongRows(step) {
  const links = [...main.querySelectorAll('td.lead a')];
  const at = links.findIndex((link) => link.closest('tr').contains(document.activeElement));
  links[at < 0 ? 0 : at + step]?.focus();
}

function focusSearch() {
  const search = main.querySelector('[type=search]');
  wantsSearch = search === null;
  if (search) search.focus();
  else location.hash = '#/jobs';
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('dialog')) return;
  if (event.target.matches('input')) {
    if (event.target.type === 'search' && ['ArrowDown', 'Enter'].includes(event.key)) {
      event.preventDefault();
      moveAmongRows(1);
    }
  } else if (event.key === '/') {
    event.preventDefault();
    focusSearch();
  } else if (event.key === 'j' || event.key === 'k') {
    moveAmongRows(event.key === 'j' ? 1 : -1);
  } else {
    sectionLinks[Number(event.key) - 1]?.click();
  }
}

byId('sign-out').onclick = () => {
  token.forget();
  refresh();
};
main.addEventListener('click', ({ target }) => {
  if (target.closest('td.lead a[href*="?"]')) scrollTo(0, 0);
  const list = target.closest('.pager a')?.closest('.card');
  if (list?.getBoundingClientRect().top < 0) list.scrollIntoView();
});
addEventListener('keydown', onKey);
addEventListener('hashchange', () => {
  hasMoved = true;
  leaveView();
  keepFresh();
});
addEventListener('refresh', keepFresh);
document.addEventListener('visibilitychange', keepFresh);
keepScroll(() => !hasMoved);
watchConnection();
keepFresh();
