// The end of a run's log.

import { tell } from './actions.js';
import { path, send, withQuery } from './api.js';
import { html } from './dom.js';
import { sentence } from './format.js';
import { chip } from './lists.js';
import { card, empty, isUnfinished, muted } from './parts.js';
import { changed } from './place.js';

const tailBytes = 200000;
const attemptsOffered = 10;
// eslint-disable-next-line no-control-regex -- A terminal's colour codes begin with the escape character.
const colourCodes = /\x1b\[[0-9;]*[A-Za-z]/g;
const strongSigns = /\w(Error|Exception)\b|\b(ERROR|FATAL|CRITICAL)\b|\b(error|fatal|panic):/;
const weakSigns = /\b(error|exception|failed|denied|not found)\b/i;

const logAddress = (run, query) => withQuery(path`v1/runs/${run.key}/log`, query);

async function download(run, attempt) {
  try {
    const response = await send(logAddress(run, { attempt }));
    const href = URL.createObjectURL(await response.blob());
    html('a', { href, download: `${run.key}.${attempt}.log` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    tell(sentence(error.message), true);
  }
}

// Marks the last line that looks like an error, since clean-up often prints more after it.
function withErrorMarked(text) {
  const lines = text.split(/(?<=\n)/);
  const lastWith = (signs) => lines.findLastIndex((line) => signs.test(line));
  const at = lastWith(strongSigns) >= 0 ? lastWith(strongSigns) : lastWith(weakSigns);
  return at < 0 ? text : [lines.slice(0, at).join(''), html('mark', {}, lines[at]), lines.slice(at + 1).join('')];
}

// A log past its cap is rewritten in place, so the end is read anew each time, and not from an offset.
async function tailOf(run, attempt) {
  const response = await send(logAddress(run, { attempt, tail: tailBytes }));
  const isCut = Number(response.headers.get('Tablecue-Offset')) > 0;
  const text = (await response.text()).replace(colourCodes, '');
  const whole = isCut ? text.slice(text.indexOf('\n') + 1) || text : text;
  return { isCut, text: whole.replace(/\uFFFD$/, '') }; // The rest of that character is yet to be written.
}

export function logCard() {
  let log = {};

  return async (route, run) => {
    const attempt = Number(route.query.attempt) || run.attempt;
    const isLatest = attempt === run.attempt;
    const isLive = isLatest && isUnfinished(run);
    const phase = `${attempt} ${run.attempt} ${run.state}`;
    if (isLive || log.phase !== phase) log = { phase, ...(await tailOf(run, attempt)) };

    const offered = Math.min(run.attempt, attemptsOffered);
    const attempts = Array.from({ length: offered }, (_, index) => run.attempt - offered + index + 1);
    // The latest has no number in the address, so that it moves on with a retry.
    const addressOf = (number) => changed(route, { attempt: number === run.attempt ? null : number });
    const tools = html(
      'div',
      { class: 'actions' },
      run.attempt > 1 && [
        muted('Attempt'),
        attempts.map((number) => chip(number, addressOf(number), number === attempt)),
      ],
      log.text && html('button', { class: 'quiet', onclick: () => download(run, attempt) }, 'Download'),
    );
    const hasFailed = !isLatest || run.state === 'failed' || run.state === 'unknown';
    const note = (...children) => html('p', { class: 'note' }, children);
    const before = attempt > 1 && [' ', html('a', { href: addressOf(attempt - 1) }, `See attempt ${attempt - 1}`)];
    return card(
      'Log',
      tools,
      !isLatest && note(`This is the log of attempt ${attempt}. The state above is that of attempt ${run.attempt}.`),
      log.text
        ? html(
            'pre',
            { 'data-follow': true, 'data-key': `${attempt} ${hasFailed}`, tabindex: 0, 'aria-label': 'Log' },
            hasFailed ? withErrorMarked(log.text) : log.text,
          )
        : empty(isLive ? ['No output yet.', before] : 'There is no output.'),
      log.isCut &&
        note(`Only the ${isLive ? 'newest' : 'last'} 200 kB are shown. Download the log for what came before.`),
    );
  };
}
