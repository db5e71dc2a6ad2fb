// Moves a step of the tree by dragging or by keyboard. Both only fill in the page's form, and send it.

/** How far, in pixels, a pointer must go before a press is a drag. */
const DRAG_DISTANCE = 4;

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement} status Says where the step would go.
 * @param {HTMLButtonElement} grip
 * @param {HTMLElement} step
 */
function makeStepMovable(form, status, grip, step) {
  /** @type {HTMLElement[]} Where it can go. Empty unless it has been picked up. */
  let gaps = [];
  /** @type {HTMLElement | undefined} */
  let chosen;
  /** @type {number | undefined} */
  let pressedAt;
  let wasDragged = false;

  /** @param {HTMLElement | undefined} gap */
  function choose(gap) {
    chosen?.classList.remove("chosen");
    chosen = gap;
    chosen?.classList.add("chosen");
    const [batch, before] = chosen?.dataset.place?.split("/") ?? [];
    const place = isHome(chosen) ? "where it is" : `in ${batch}, ${before ? `before ${before}` : "at the end"}`;
    status.textContent = chosen ? `${grip.ariaLabel}: ${place}` : "";
  }

  /**
   * @param {Element | undefined} gap
   * @returns {boolean}
   */
  function isHome(gap) {
    return gap === step.previousElementSibling || gap === step.nextElementSibling;
  }

  /** @param {boolean} isLifted */
  function lift(isLifted) {
    const all = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".gap"));
    gaps = [...all].filter((gap) => isLifted && !step.contains(gap) && gap !== step.nextElementSibling);
    step.classList.toggle("lifted", isLifted);
    grip.ariaPressed = String(isLifted);
    choose(gaps.find(isHome));
  }

  function drop() {
    const place = isHome(chosen) ? undefined : chosen?.dataset.place;
    lift(false);
    if (place) {
      form.step.value = step.dataset.step;
      form.place.value = place;
      form.requestSubmit();
    }
  }

  /** @param {PointerEvent} event */
  function follow(event) {
    // The ends of nested batches lie close together, so how far right the pointer is counts too.
    /** @type {(gap: HTMLElement) => number} */
    const distance = (gap) => {
      const box = gap.getBoundingClientRect();
      return Math.abs(box.top + box.height / 2 - event.clientY) + Math.max(0, box.left - event.clientX) / 2;
    };
    choose(gaps.reduce((best, gap) => (distance(gap) < distance(best) ? gap : best)));
  }

  grip.addEventListener("pointerdown", (event) => {
    [pressedAt, wasDragged] = [event.clientY, false];
    grip.setPointerCapture(event.pointerId);
  });
  grip.addEventListener("pointermove", (event) => {
    if (pressedAt !== undefined && !wasDragged && Math.abs(event.clientY - pressedAt) > DRAG_DISTANCE) {
      wasDragged = true;
      lift(true);
    }
    if (pressedAt !== undefined && gaps.length > 0) {
      follow(event);
    }
  });
  grip.addEventListener("pointerup", () => {
    pressedAt = undefined;
    if (wasDragged) {
      drop();
    }
  });
  grip.addEventListener("click", (event) => {
    // A drag ends with a click too. One from the keyboard has no count.
    if (!wasDragged || event.detail === 0) {
      (gaps.length > 0 ? drop : () => lift(true))();
    }
  });
  grip.addEventListener("keydown", (event) => {
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (chosen && move) {
      event.preventDefault();
      choose(gaps[gaps.indexOf(chosen) + move] ?? chosen);
      chosen.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Escape") {
      lift(false);
    }
  });
  for (const ending of ["blur", "pointercancel"]) {
    grip.addEventListener(ending, () => lift(false));
  }
  grip.hidden = false;
}

{
  const [form, status] = [document.querySelector("form#move"), document.getElementById("whither")];
  for (const grip of document.querySelectorAll("button.grip")) {
    const step = grip.closest("li");
    if (form instanceof HTMLFormElement && grip instanceof HTMLButtonElement && status && step) {
      makeStepMovable(form, status, grip, step);
      if ("moved" in grip.dataset) {
        grip.focus();
      }
    }
  }
  document.getElementById("how")?.removeAttribute("hidden");
}
