// A gateway with simulated sensors. It prints a line of JSON for each report that the daemon keeps.
//
//     node example.js tcp://127.0.0.1:5570 wind north RPT VAL ROS

import { Gateway, Refusal } from "./gateway.js";

const [endpoint, stream, name, ...sensors] = process.argv.slice(2);
if (sensors.length === 0 || !endpoint.includes("://")) {
  console.error("usage: node example.js tcp://HOST:PORT STREAM GATEWAY SENSOR...");
  process.exit(2);
}

const wave = (sensor, step) => 10 + 3 * Math.sin(step / 10 + sensors.indexOf(sensor));
const gateway = new Gateway({
  endpoint,
  stream,
  name,
  sensors,
  read: (asked, step) => Object.fromEntries(asked.map((sensor) => [sensor, wave(sensor, step)])),
  onStored: (report) => console.log(JSON.stringify(report)),
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => gateway.stop());

try {
  await gateway.run();
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(`${error.code}: ${error.message}`);
  process.exitCode = 1;
}
