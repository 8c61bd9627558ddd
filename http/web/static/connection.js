// Whether the daemon answers. It is asked apart from any view, so that a request that hangs cannot hide it.

import { dismissError } from './actions.js';
import { abandonReads, send } from './api.js';
import { html, patch } from './dom.js';
import { sentence } from './format.js';
import { refresh } from './place.js';

const pulseMs = 1500;
const pulsePatienceMs = 4000;

const troubles = { pulse: null, view: null };

function showTroubles() {
  const trouble = troubles.pulse ?? troubles.view;
  const banner = document.getElementById('trouble');
  patch(document.getElementById('pulse'), [
    html('span', { class: 'badge', 'data-state': trouble ? 'error' : 'ok' }, trouble ? 'offline' : 'live'),
  ]);
  patch(banner, [trouble && new Text(`${sentence(trouble)} What you see may be out of date. Trying again…`)]);
  banner.hidden = !trouble;
}

// Null when the view has been drawn.
export function setViewTrouble(message) {
  troubles.view = message;
  showTroubles();
}

async function takePulse() {
  const before = troubles.pulse;
  try {
    await send('readyz', { signal: AbortSignal.timeout(pulsePatienceMs) });
    troubles.pulse = null;
  } catch (error) {
    // A proxy that refuses this one route says nothing of the daemon.
    troubles.pulse = error.status >= 400 && error.status < 500 ? null : error.message;
    if (error.status === 0) abandonReads(); // They would use up the browser's few connections.
  }
  if (before && !troubles.pulse) {
    dismissError();
    refresh();
  }
  if (before || troubles.pulse) showTroubles();
}

export async function watchConnection() {
  if (!document.hidden) await takePulse();
  setTimeout(watchConnection, pulseMs);
}
