// This page is both the application, which has the key, and the caller's line, which has only an attempt's id.
const TAKES = 3;
// The browser's processing changes a voice in ways that differ from take to take.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
const HEADLINES = { accept: "Accepted", reject: "Rejected", retry: "Try again" };

const element = (id) => document.getElementById(id);
let enrolment = null;
let kept = 0;

async function api(method, path, body) {
  const response = await fetch(`v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${element("key").value.trim()}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (response.status === 401) throw new Error("the API key is wrong");
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(`${answer.reason} (${answer.code})`), { status: response.status });
  return answer;
}

function show(target, text, good) {
  target.textContent = text;
  target.className = good === undefined ? "" : good ? "good" : "bad";
}

// Open an attempt, send it the microphone until the server hangs up, and fetch its result.
async function call(path, body) {
  if (!navigator.mediaDevices) throw new Error("a browser gives the microphone only to localhost or HTTPS");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule("microphone.js");
    const attempt = await api("POST", path, body);
    const ending = await stream(attempt, context, microphone);
    if (ending !== "ended") throw new Error(`the call was cut off (${ending || "connection lost"})`);
    const { result } = await api("GET", `attempts/${attempt.id}`);
    return result;
  } finally {
    for (const track of microphone.getTracks()) track.stop();
    context.close();
    element("level").hidden = element("stop").hidden = true;
  }
}

function stream(attempt, context, microphone) {
  const address = new URL(`v1/attempts/${attempt.id}/audio?rate=${context.sampleRate}`, location);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));
  const worklet = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
  worklet.port.onmessage = ({ data: frame }) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(frame);
    element("level").value = 20 * Math.log10(Math.max(1, ...frame) / 32768);
  };
  element("stop").onclick = () => socket.send("end");
  socket.onopen = () => {
    context.createMediaStreamSource(microphone).connect(worklet);
    show(element("status"), `Listening. Say: ${attempt.prompt ?? element("phrase").value}`);
    element("level").hidden = element("stop").hidden = false;
    element("stop").focus();
  };
  return new Promise((resolve) => (socket.onclose = (event) => resolve(event.reason)));
}

async function recordTake() {
  if (!enrolment) {
    const body = { speaker: element("speaker").value, text: element("phrase").value, replace: element("replace").checked };
    enrolment = (await api("POST", "enrolments", body)).id;
    element("takes").replaceChildren();
  }
  const verdict = await call(`enrolments/${enrolment}/takes`);
  const good = verdict.code === "kept";
  const item = element("takes").appendChild(document.createElement("li"));
  show(item, good ? "Kept" : `Refused: ${verdict.reason} (${verdict.code})`, good);
  kept += good;
  if (kept < TAKES) return show(element("status"), good ? "Record the next take." : "Record that take again.");

  const enrolled = await api("POST", `enrolments/${enrolment}/finish`);
  startAfresh();
  show(element("status"), `Enrolled ${enrolled.speaker} with “${enrolled.text}”. Now verify.`, true);
}

async function verify() {
  const result = await call("attempts", { speaker: element("speaker").value });
  const text = `${HEADLINES[result.decision]}: ${result.reason} (${result.code}).`;
  show(element("status"), text, result.decision === "accept");
}

function startAfresh() {
  enrolment = null;
  kept = 0;
  countTakes();
}

function countTakes() {
  element("record").textContent = `Record take ${kept + 1} of ${TAKES}`;
}

for (const id of ["speaker", "phrase", "replace"]) element(id).oninput = startAfresh;

element("form").onsubmit = async (event) => {
  event.preventDefault();
  const button = event.submitter;
  const controls = [...element("form").elements];
  for (const control of controls) control.disabled = true;
  show(element("status"), "Starting…");
  try {
    await (button.id === "verify" ? verify() : recordTake());
  } catch (error) {
    show(element("status"), `Failed: ${error.message}`, false);
    if (button.id === "record" && (error.status || kept === TAKES)) startAfresh();
  }
  countTakes();
  for (const control of controls) control.disabled = false;
  button.focus();
};
