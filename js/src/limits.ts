// Section 8. Each limit is inclusive, and sizes count bytes of UTF-8.

export const MAX_ID_BYTES = 16_384;
export const MAX_LONG_TEXT_BYTES = 65_536;
export const MAX_VOTE_REASON_BYTES = 2048;
export const MAX_LOGGED_TEXT_BYTES = 262_144;
export const MAX_TEXT_BYTES = 4096;
export const MAX_ARGS_BYTES = 8_388_608;
export const MAX_ARGS_DEPTH = 128;
export const MAX_INTEGER_DIGITS = 1000;
export const MAX_OPTIONS = 100;
export const MAX_KEY_SET_ENTRIES = 1000;
export const MAX_ARTIFACT_CHARACTERS = 262_144;
export const MAX_APPROVERS = 1000;
export const MAX_CREDENTIALS = 16;
export const MAX_CREDENTIAL_ID_BYTES = 1023;
export const MAX_VOTES = 100;
export const MAX_SCOPE_ARGS_BYTES = 65_536;
export const MAX_FREE_ARGUMENTS = 100;
export const MAX_SCOPE_WORDS = 1000;
export const MAX_GRANTS_OF_A_USE = 32;
export const MAX_PURGED_ENTRIES = 10_000;
export const MAX_SIGNATURE_LINES = 16;
export const MAX_CONSISTENCY_HASHES = 64;

// Section 13.
export const MAX_GRANT_SECONDS = 604_800;
