// Counts and a language model from Node.js:  npm install && node example.js [URL]
import { createClient } from "redis";

const client = await createClient({ url: process.argv[2] }).connect();
const ngram = (command, ...args) => client.sendCommand([`NGRAM.${command}`, ...args.map(String)]);
const [counts, model] = ["example:counts", "example:model"];

await ngram("MSET", counts, "of the", 7, "水獭", 2);
console.log(await ngram("INCRBY", counts, "of the", 1));

// For many grams, one joined argument is several times faster than an argument for each.
const grams = ["of the", "水獭", "absent"];
console.log(JSON.parse(await ngram("JGET", counts, "\n", grams.join("\n"))));

await ngram("CREATE", model, "TOKENS", "WORDS", "MODEL", 3);
await ngram("COUNT", model, 3, "the weather is fine", "ask whether it is fine");
const [[best]] = await ngram("DECODE", model, "SLOTS", "the", "whether weather", "is", "fine");
console.log(best);

await client.del([counts, model]);
await client.close();
