// Recognized text is inserted through textContent or fillText, never as markup.
const sections = new Map();
const statusLine = document.querySelector("#status");

function getSection(source) {
  if (!sections.has(source)) {
    const section = document.querySelector("template").content.firstElementChild.cloneNode(true);
    section.querySelector("h1").textContent = source;
    document.querySelector("main").append(section);
    sections.set(source, section);
  }
  return sections.get(source);
}

async function loadImage(url) {
  const image = new Image();
  image.alt = "";
  if (url) {
    image.src = url;
    await image.decode();
  }
  return image;
}

function drawWord(context, word, scale) {
  context.beginPath();
  for (const [x, y] of word.curve) context.lineTo(x, y);
  context.closePath();
  context.strokeStyle = "#3cf05a";
  context.lineWidth = 2 * scale;
  context.stroke();
  const [x, y] = word.curve[word.curve.length >> 2];
  const width = context.measureText(word.text).width + 8 * scale;
  const top = Math.max(y - 25 * scale, 0);
  context.fillStyle = "#14181e";
  context.fillRect(x - width / 2, top, width, 22 * scale);
  context.fillStyle = "#3cf05a";
  context.fillText(word.text, x, top + 17 * scale);
}

async function createRow(word) {
  const [row, text, details] = ["li", "bdi", "small"].map((tag) => document.createElement(tag));
  text.textContent = word.text;
  details.textContent = `#${word.track}  ${word.score.toFixed(2)}`;
  row.append(await loadImage(word.crop), text, details);
  return row;
}

async function showResult(result) {
  const words = result.words.sort((a, b) => a.track - b.track);
  const [image, ...rows] = await Promise.all([loadImage(result.image), ...words.map(createRow)]);
  const section = getSection(result.source);
  const canvas = section.querySelector("canvas");
  [canvas.width, canvas.height] = result.size;
  const context = canvas.getContext("2d");
  const scale = Math.max(...result.size) / 1000;
  context.drawImage(image, 0, 0, ...result.size);
  context.font = `${17 * scale}px system-ui, sans-serif`;
  context.textAlign = "center";
  for (const word of words) drawWord(context, word, scale);
  section.querySelector("ul").replaceChildren(...rows);
  section.querySelector(".statistics").textContent =
    `${result.rate.toFixed(1)} fps · ${Math.round(1000 * result.latency)} ms latency` +
    ` · ${result.dropped} dropped`;
}

async function pollResults() {
  for (let version = 0; ; ) {
    try {
      const response = await (await fetch(`results?${version}`)).json();
      await Promise.all(response.results.map(showResult));
      statusLine.textContent = response.results.length ? "" : "Waiting for a frame";
      version = response.version;
    } catch {
      statusLine.textContent = "The program has stopped, or cannot be reached";
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

pollResults();
