// Section 8. Each limit is inclusive, and sizes are in bytes of UTF-8.

export const MAX_ID_BYTES = 16 * 1024;
export const MAX_LONG_TEXT_BYTES = 64 * 1024;
export const MAX_TEXT_BYTES = 4 * 1024;
export const MAX_ARGS_BYTES = 8 * 1024 * 1024;
export const MAX_ARGS_DEPTH = 128;
export const MAX_INTEGER_DIGITS = 1000;
export const MAX_OPTIONS = 100;
export const MAX_KEY_SET_ENTRIES = 1000;
export const MAX_ARTIFACT_CHARACTERS = 262_144;
