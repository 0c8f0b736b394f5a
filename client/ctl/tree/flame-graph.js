// SPDX-License-Identifier: Apache-2.0
// Zooming and searching, inside each flame graph. Names only ever pass through textContent.
"use strict";
const byId = (id) => document.getElementById(id);
const inset = Number(byId("frames").dataset.inset);
const column = Number(byId("frames").dataset.column);

// Callers come before their callees, and the root is first.
const boxes = Array.from(byId("frames").children, (group) => {
    const [title, rect, text] = group.children;
    const [name, details] = title.textContent.split("\n");
    const [x, y, width] = ["x", "y", "width"].map((key) => Number(rect.getAttribute(key)));
    return { group, rect, text, name, details, x, y, width };
});
const root = boxes[0];

function fit(box, width) {
    const characters = Array.from(box.name);
    const room = width - 2 * inset;
    let count = Math.min(characters.length, Math.floor(room / column));
    // Only characters outside ASCII can be wider than a column, and measuring is slow.
    const measure = /[^ -~]/.test(box.name);
    do {
        const cut = count < characters.length;
        box.text.textContent = !cut ? box.name : count < 3 ? "" : characters.slice(0, count - 1).join("") + "…";
    } while (measure && --count > 0 && box.text.getComputedTextLength() > room);
}

function zoom(target) {
    const scale = root.width / target.width;
    for (const box of boxes) {
        const left = Math.max(box.x, target.x);
        const right = Math.min(box.x + box.width, target.x + target.width);
        const shown = right - left > Math.min(box.width, target.width) / 2;
        box.group.classList.toggle("hidden", !shown);
        box.group.classList.toggle("caller", box.y > target.y);
        if (!shown) continue;
        const x = root.x + (left - target.x) * scale;
        box.rect.setAttribute("x", x);
        box.rect.setAttribute("width", (right - left) * scale);
        box.text.setAttribute("x", x + inset);
        fit(box, (right - left) * scale);
    }
    byId("reset").classList.toggle("hidden", target === root);
}

function search(words) {
    let covered = 0;
    let edge = 0;
    for (const box of boxes) {
        const matches = words !== "" && box.name.toLowerCase().includes(words.toLowerCase());
        box.group.classList.toggle("match", matches);
        // A match within another is counted once.
        if (matches && box.x + box.width / 2 > edge) {
            covered += box.width;
            edge = box.x + box.width;
        }
    }
    byId("search").textContent = words ? `${words}: ${((100 * covered) / root.width).toFixed(1)}%` : "Search";
}

for (const box of boxes) {
    box.group.onclick = () => zoom(box);
    box.group.onmouseenter = () => (byId("details").textContent = `${box.name}  ${box.details}`);
    box.group.onmouseleave = () => (byId("details").textContent = "");
}
byId("reset").onclick = () => zoom(root);
byId("search").onclick = () => search(prompt("Highlight the functions whose names hold:") ?? "");
byId("search").classList.toggle("hidden", !root);
