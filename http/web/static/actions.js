// Buttons that change something, and the questions and answers around them.

import { html } from './dom.js';
import { sentence } from './format.js';
import { refresh } from './place.js';

const toastMs = 6000;
const errorToastMs = 30000;
const settleMs = 600; // A button may turn into its opposite, and the second half of a double click must not press that.

const dialog = document.querySelector('dialog');
const toast = document.getElementById('toast');
let toastTimer;
let operates = false;
let actingAt = null; // The address at which the act under way was asked for.

export const mayOperate = () => operates;

export function setMayOperate(value) {
  operates = value;
}

export const dismissError = () => toast.querySelector('.error')?.remove();

export function tell(message, isError = false) {
  const dismiss = () => toast.replaceChildren();
  toast.replaceChildren(
    html(
      'div',
      { class: isError ? 'toast error' : 'toast' },
      html('span', {}, message),
      html('button', { class: 'quiet', onclick: dismiss }, 'Dismiss'),
    ),
  );
  clearTimeout(toastTimer);
  toastTimer = setTimeout(dismiss, isError ? errorToastMs : toastMs);
}

const onFirstClick = (handle) => (event) => {
  if (event.detail <= 1) handle();
};

// Resolves to null, or to what the request's body should say of the reason.
export async function confirmed(question, detail, verb) {
  if (location.hash !== actingAt) return null;
  const reason = html('input', { name: 'reason', maxlength: 200, autocomplete: 'off' });
  dialog.replaceChildren(
    html('h2', { id: 'question' }, question),
    html('p', {}, detail),
    html('label', {}, 'Reason, for the audit trail (optional)', reason),
    html(
      'div',
      { class: 'actions' },
      html('button', { autofocus: true, onclick: onFirstClick(() => dialog.close()) }, 'Go back'),
      html('button', { class: 'primary', onclick: onFirstClick(() => dialog.close('yes')) }, verb),
    ),
  );
  dialog.returnValue = '';
  dialog.showModal();
  await new Promise((resolve) => {
    dialog.onclose = resolve;
  });
  return dialog.returnValue === 'yes' ? { reason: reason.value.trim() || undefined } : null;
}

async function act(work) {
  if (actingAt !== null) return;
  actingAt = location.hash;
  document.body.dataset.acting = '';
  const settled = new Promise((resolve) => setTimeout(resolve, settleMs));
  dismissError();
  try {
    const message = await work();
    if (message) tell(message);
  } catch (error) {
    tell(sentence(error.message) + (error.status === 0 ? ' It may have done this all the same.' : ''), true);
  }
  refresh();
  await settled;
  actingAt = null;
  delete document.body.dataset.acting;
}

// `work` may return a message to show. One runs at a time.
export function actionButton(label, work, attributes = {}) {
  const limits = operates ? {} : { disabled: true, title: 'This token may only read.' };
  const onclick = onFirstClick(() => act(work));
  const onkeydown = (event) => (event.repeat && event.key === 'Enter' ? event.preventDefault() : undefined);
  return html('button', { type: 'button', 'data-acts': true, onclick, onkeydown, ...attributes, ...limits }, label);
}

// A question and an error are about what was on the screen.
export function leaveView() {
  dialog.close('');
  dismissError();
}
