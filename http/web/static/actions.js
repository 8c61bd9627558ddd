// Buttons that change something, and the questions and answers around them.

import { html } from './dom.js';
import { sentence } from './format.js';

const toastMs = 6000;
let toastTimer;
let mayOperate = false;
let isBusy = false;

export function setMayOperate(value) {
  mayOperate = value;
}

// Asks for the view to be drawn again now.
export const refresh = () => dispatchEvent(new Event('refresh'));

// An error stays until it is dismissed.
export function tell(message, isError = false) {
  const toast = document.getElementById('toast');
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
  if (!isError) toastTimer = setTimeout(dismiss, toastMs);
}

export function confirmed(question, detail, verb) {
  const dialog = document.querySelector('dialog');
  dialog.replaceChildren(
    html('h2', { id: 'question' }, question),
    html('p', {}, detail),
    html(
      'div',
      { class: 'actions' },
      html('button', { onclick: () => dialog.close() }, 'Go back'),
      html('button', { class: 'primary', onclick: () => dialog.close('yes') }, verb),
    ),
  );
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === 'yes');
  });
}

// `work` may return a message to show. One runs at a time, so a double click acts once.
export function actionButton(label, work, attributes = {}) {
  const onclick = async () => {
    if (isBusy) return;
    isBusy = true;
    try {
      const message = await work();
      if (message) tell(message);
    } catch (error) {
      tell(sentence(error.message), true);
    } finally {
      isBusy = false;
      refresh();
    }
  };
  const limits = mayOperate ? {} : { disabled: true, title: 'This token may only read.' };
  return html('button', { type: 'button', onclick, ...attributes, ...limits }, label);
}
