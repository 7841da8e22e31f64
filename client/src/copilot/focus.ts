// Moves the focus to a text field, where that does not get in the user's way.

/**
 * Focuses a text field, because the control that has the focus is about to be removed or disabled.
 * This is skipped on touch screens, where focusing the field would open the keyboard.
 */
export function focusUnlessTouch(field: HTMLElement | null): void {
  if (matchMedia("(hover: hover)").matches) field?.focus();
}
