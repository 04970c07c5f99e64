// Sections 4 and 5: the COSE_Sign1 envelope, in its one layout.

import { toBase64url } from "../encoding/base64.js";
import { type Bytes, concat, toLatin1, toUtf8 } from "../encoding/bytes.js";
import { CborReader, cbor } from "../encoding/cbor.js";
import { label } from "../encoding/digest.js";
import type { Domain } from "./domains.js";

const TAG_18_ARRAY_OF_4 = [0xd2, 0x84];
const MAP_OF_3_ALG_EDDSA = [0xa3, 0x01, 0x27];
const KID = 0x04;
const TYP = 0x10;
const EMPTY_MAP = 0xa0;

const externalAads: { [D in Domain]?: Bytes } = Object.create(null);

/** An artifact's parts, none of them verified. */
export interface Envelope {
  readonly header: Bytes;
  readonly kid: string;
  readonly typ: string;
  readonly payload: Bytes;
  readonly signature: Bytes;
}

export function typOf(domain: Domain): string {
  return `application/vnd.answerseal.${domain}.v1+cose`;
}

/** The external AAD is never sent. It comes from the domain that the verifier expects. */
export function toBeSigned(domain: Domain, header: Bytes, payload: Bytes): Bytes {
  externalAads[domain] ??= toUtf8(label(domain));
  return cbor(["Signature1", header, externalAads[domain], payload]);
}

/** The layout of step 2. */
export function readEnvelope(bytes: Bytes): Envelope {
  const outer = new CborReader(bytes, "the artifact");
  outer.expect(...TAG_18_ARRAY_OF_4);
  const header = outer.bytes(0, 255);
  outer.expect(EMPTY_MAP);
  const payload = outer.bytes();
  const signature = outer.bytes(64, 64);
  outer.end();

  const inner = new CborReader(header, "the protected header");
  inner.expect(...MAP_OF_3_ALG_EDDSA, KID);
  const kid = toLatin1(inner.bytes(43, 43));
  inner.expect(TYP);
  const typ = inner.text();
  inner.end();

  return { header, kid, typ, payload, signature };
}

export function writeHeader(domain: Domain, kid: string): Bytes {
  return concat([MAP_OF_3_ALG_EDDSA, [KID], cbor(toUtf8(kid)), [TYP], cbor(typOf(domain))]);
}

export function writeEnvelope(header: Bytes, payload: Bytes, signature: Uint8Array): string {
  return toBase64url(
    concat([TAG_18_ARRAY_OF_4, cbor(header), [EMPTY_MAP], cbor(payload), cbor(signature)]),
  );
}
