-- A store as released with schema 2. Never change this file; add another beside it.
BEGIN TRANSACTION;
CREATE TABLE answerseal_edges (
        name TEXT PRIMARY KEY,
        secret_hash BLOB NOT NULL UNIQUE,
        edge TEXT NOT NULL,
        revoked_at BIGINT
    );
INSERT INTO "answerseal_edges" VALUES('slack',X'1A0D670C2C88590BDBFC8EEC220BC89C2C9A886349489F2B24DF8D654AF3E235','{"tenants":[""],"public_key":{"edge_key":{"kty":"OKP","crv":"Ed25519","x":"7lSidlwjiXLnCwAL8KhcFhavmpCE_gRXWBHK9ng0yfE","kid":"12ng7LRDJaSQnsReF4YnIV6PcGCiu89dlUEK5aO-rAY","alg":"EdDSA","use":"sig"}},"provider":"slack","scope":"T01"}',NULL);
CREATE TABLE answerseal_requests (
        occurrence_id BLOB NOT NULL,
        tenant_key BLOB NOT NULL,
        conversation_key BLOB NOT NULL,
        turn_key BLOB NOT NULL,
        run_key BLOB,
        kind TEXT NOT NULL,
        opened BIGINT NOT NULL,
        changed BIGINT NOT NULL,
        size BIGINT NOT NULL,
        deadline BIGINT,
        decided_at BIGINT,
        claimed_at BIGINT,
        request TEXT,
        decision TEXT,
        result TEXT,
        resumed INTEGER,
        PRIMARY KEY (occurrence_id, kind)
    );
INSERT INTO "answerseal_requests" VALUES(X'1CF6B7537F7FABC9C1F61B36640C6B00A69C0E2709E51B0F2894292A71AA0F9B',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'1150CBC7DC8C370217BFB660CFD2506166E0F44871B2CFC59D0D652851B82061',NULL,'approval',1,2,0,NULL,1800000000,NULL,NULL,NULL,NULL,0);
INSERT INTO "answerseal_requests" VALUES(X'62D9F753F6E22D4050FA31CD8729114CE88F7CABD5A2D526E87DF2B227A68711',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'1150CBC7DC8C370217BFB660CFD2506166E0F44871B2CFC59D0D652851B82061',X'E43433ABB10C010484B4E19E2E138A262FF6BE5B1B5DC7E8D4A8543E0D9F0AAF','question',3,6,878,1800000600,1800000000,NULL,'{"id":"3d680263f6794ff6ad8ccb846a95f1cf","occurrence":{"conversation_id":"c1","turn_id":"t3","call_id":"ask_1","index":0,"tenant_id":""},"question":{"prompt":"Deploy where?","options":[{"label":"staging","description":""},{"label":"production","description":""}],"key":"","header":"","multiple":false,"allow_text":false,"default":null},"run_id":"r1","allow_edits":false,"responders":null,"created_at":1800000000,"deadline":1800000600,"siblings":1}','{"record":"0oRYXaMBJwRYK2E2UUZVbVlpa0F6TmFpLWhqazNWbHdpal90Z2Z6bG9hS2pRWVRVeklZR1kQeClhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hbnN3ZXIudjErY29zZaBYV4caa0nSAFggYtn3U_biLUBQ-jHNhykRTOiPfKvVotUm6H3ysiemhxFYIN02MCb-WFvtmIvOLufEWdYSkKwsc7PatwK4dHxjU3HQaGFuc3dlcmVkgQH29lhAjKKKsTn8HVC3P5DLtiWOiPt3cnO1Wse8GKPmcXA8fxqgRXFDJSlxI1PHCSDY8B3Ri--l2Hu5LOBpsZ6sCBxGAg","submission":"236940f924fc3a13045edf81e9bb7a35a29f82db2f0e4834c5bed8917cd744c7"}',NULL,0);
INSERT INTO "answerseal_requests" VALUES(X'921E4E1958D34A418DDCBA52EF441F6CD09689FFD34CBE02D6D6043445F78F4C',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'1150CBC7DC8C370217BFB660CFD2506166E0F44871B2CFC59D0D652851B82061',X'E43433ABB10C010484B4E19E2E138A262FF6BE5B1B5DC7E8D4A8543E0D9F0AAF','approval',4,7,714,NULL,1800000000,1800000000,'{"id":"8d8a5c77a9714471b3591f58d89fb0b7","occurrence":{"conversation_id":"c1","turn_id":"t3","call_id":"ran","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100}"},"run_id":"r1","allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}','{"record":"0oRYX6MBJwRYK2E2UUZVbVlpa0F6TmFpLWhqazNWbHdpal90Z2Z6bG9hS2pRWVRVeklZR1kQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFh8iRprSdIAGmtLI4BYIJIeThlY00pBjdy6Uu9EH2zQlon_00y-AtbWBDRF949MWCDMmIBaU45mPQTtnCYZHsByMcN1j4Zt_0ONL2-6hd6ku2dhcHByb3ZlWCDMmIBaU45mPQTtnCYZHsByMcN1j4Zt_0ONL2-6hd6ku2D29lhACDh4pARkuOpFgfypCT31V7ILXZ-Aa9IF6FWRKHx0e-NJyXdTo86N3MG1J4n99BDwnw0Jp-cTn9yr849WZF7BCA","approves":true}','{"refunded":100}',0);
INSERT INTO "answerseal_requests" VALUES(X'98BC977B732D63E6B069B2A9411B4315AD28DF66CA4802DEEAEF221E7C80EC87',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'1150CBC7DC8C370217BFB660CFD2506166E0F44871B2CFC59D0D652851B82061',X'E43433ABB10C010484B4E19E2E138A262FF6BE5B1B5DC7E8D4A8543E0D9F0AAF','approval',5,8,1546,NULL,1800000000,NULL,'{"id":"f08467327f094241b6d181968cbdcb48","occurrence":{"conversation_id":"c1","turn_id":"t3","call_id":"edited","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100}"},"run_id":"r1","allow_edits":true,"responders":[{"provider":"slack","scope":"T01","external_id":"U1","display_name":"Alice"}],"created_at":1800000000,"deadline":null,"siblings":1}','{"record":"0oRYX6MBJwRYK2E2UUZVbVlpa0F6TmFpLWhqazNWbHdpal90Z2Z6bG9hS2pRWVRVeklZR1kQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFi7iRprSdIAGmtLI4BYIJi8l3tzLWPmsGmyqUEbQxWtKN9mykgC3urvIh58gOyHWCDMmIBaU45mPQTtnCYZHsByMcN1j4Zt_0ONL2-6hd6ku2dhcHByb3ZlWCAFFAjwfwXptOEsR2eKOKDQBiWL5yVxC_9XeqnVRwk2f2CEZXNsYWNrY1QwMWJVMWVBbGljZVgrMTJuZzdMUkRKYVNRbnNSZUY0WW5JVjZQY0dDaXU4OWRsVUVLNWFPLXJBWVhA8DNM5nY4z2OQYcw6QgCbgmvyH_Shu_ltY2DD5323IfRtbgWwCz0-SA9pl69TmgQqGXW66VEWtWzOcj8tpGhCCA","edited_args":"{\"amount\":50}","assertion":"0oRYaqMBJwRYKzEybmc3TFJESmFTUW5zUmVGNFluSVY2UGNHQ2l1ODlkbFVFSzVhTy1yQVkQeDZhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5yZXNwb25kZXItYXNzZXJ0aW9uLnYxK2Nvc2WgWI6IGmtJ0gAaa0nTLFggmLyXe3MtY-awabKpQRtDFa0o32bKSALe6u8iHnyA7IdYIMyYgFpTjmY9BO2cJhkewHIxw3WPhm3_Q40vb7qF3qS7Z2FwcHJvdmVYIAUUCPB_Bem04SxHZ4o4oNAGJYvnJXEL_1d6qdVHCTZ_YIRlc2xhY2tjVDAxYlUxZUFsaWNlWECZEC-tejOqc9VPwq49H8tRR6G-gjVhzt7uGVaKJKIza7YIPPXo8jjQ04Byf66UVD8_4_tW26JAf0Itr7bnxPkK","edge_key":{"edge_key":{"kty":"OKP","crv":"Ed25519","x":"7lSidlwjiXLnCwAL8KhcFhavmpCE_gRXWBHK9ng0yfE","kid":"12ng7LRDJaSQnsReF4YnIV6PcGCiu89dlUEK5aO-rAY","alg":"EdDSA","use":"sig"}},"approves":true}',NULL,1);
INSERT INTO "answerseal_requests" VALUES(X'847B563C54493E762C365956E86A37B9227F24064C86CC825A322C1B65FCC5E1',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'55F77996BE18F686DC7CC0EA5E3788610B9D186C8AB67E1AD7736DC652E97DFF',NULL,'approval',9,11,715,NULL,1800000000,NULL,'{"id":"00c334288afc4431abe14a54e51bac59","occurrence":{"conversation_id":"c1","turn_id":"t4","call_id":"void","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}','{"record":"0oRYX6MBJwRYK2E2UUZVbVlpa0F6TmFpLWhqazNWbHdpal90Z2Z6bG9hS2pRWVRVeklZR1kQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFh8iRprSdIAGmtLI4BYIIR7VjxUST52LDZZVuhqN7kifyQGTIbMgloyLBtl_MXhWCDMmIBaU45mPQTtnCYZHsByMcN1j4Zt_0ONL2-6hd6ku2dhcHByb3ZlWCDMmIBaU45mPQTtnCYZHsByMcN1j4Zt_0ONL2-6hd6ku2D29lhAZfXaulh4UONMJ1EuY868Q0xj1_NHemo6a4bIY9rOgc7fXbik2RoHNFA5qhE0-7jfYMRSF5CZ7AT2-n5eHtWxDQ","approves":true}',NULL,0);
INSERT INTO "answerseal_requests" VALUES(X'BF57D325124259CAB05F28F130AC4D327F7C9EDEE180AF936430D9602C2EB019',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'55F77996BE18F686DC7CC0EA5E3788610B9D186C8AB67E1AD7736DC652E97DFF',NULL,'approval',10,12,653,NULL,1800000000,NULL,'{"id":"3809576d5977444782de961c822dbbd3","occurrence":{"conversation_id":"c1","turn_id":"t4","call_id":"abort","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}','{"record":"0oRYX6MBJwRYK2E2UUZVbVlpa0F6TmFpLWhqazNWbHdpal90Z2Z6bG9hS2pRWVRVeklZR1kQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFhZiRprSdIAGmtLI4BYIL9X0yUSQlnKsF8o8TCsTTJ_fJ7e4YCvk2Qw2WAsLrAZWCDMmIBaU45mPQTtnCYZHsByMcN1j4Zt_0ONL2-6hd6ku2VhYm9ydPZg9vZYQBuaqyDOqO6P-VrBleXpi0RDDdRidR7vsNSLSVffDy65A0J_xoM2Rs9LXMm4RKiau4lDKnDvMTguDaGn_vy5RgY"}',NULL,0);
INSERT INTO "answerseal_requests" VALUES(X'9A6039E418F18F73B07F68A9D0387A780ABD856CF82A355076EDDD07AF813179',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771',X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'1150CBC7DC8C370217BFB660CFD2506166E0F44871B2CFC59D0D652851B82061',X'EDC10060688D99A7F2CC2EFA0E5218CFB2C283064E5CB3647C6F1A90BB7CA3FB','approval',13,13,296,NULL,NULL,NULL,'{"id":"05864b611e6c4d45952f167245e16f9b","occurrence":{"conversation_id":"c1","turn_id":"t3","call_id":"open","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100}"},"run_id":"r2","allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}',NULL,NULL,NULL);
CREATE TABLE answerseal_runs (
        run_key BLOB PRIMARY KEY,
        tenant_key BLOB NOT NULL,
        names TEXT NOT NULL,
        state TEXT NOT NULL,
        generation BIGINT NOT NULL,
        holder BLOB,
        due_at BIGINT NOT NULL,
        cancelled INTEGER NOT NULL
    );
INSERT INTO "answerseal_runs" VALUES(X'E43433ABB10C010484B4E19E2E138A262FF6BE5B1B5DC7E8D4A8543E0D9F0AAF',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771','["","r1","8d6f94cb1f5d4e2dbd03683114fbddc0"]','queued',1,NULL,1800000000,0);
INSERT INTO "answerseal_runs" VALUES(X'EDC10060688D99A7F2CC2EFA0E5218CFB2C283064E5CB3647C6F1A90BB7CA3FB',X'F55981F997A5DA442EFECBD8797BBF874CBF62F24105CF62202F00183A310771','["","r2","7e5855a1ece44dd497fe835d89c66c12"]','waiting',0,NULL,1800000000,0);
CREATE TABLE answerseal_schema (version INTEGER PRIMARY KEY);
INSERT INTO "answerseal_schema" VALUES(1);
INSERT INTO "answerseal_schema" VALUES(2);
CREATE TABLE answerseal_stopped_turns (
        conversation_key BLOB NOT NULL,
        turn_key BLOB NOT NULL,
        cause TEXT NOT NULL,
        PRIMARY KEY (conversation_key, turn_key)
    );
INSERT INTO "answerseal_stopped_turns" VALUES(X'608A85E89BCD522D8BBD520EFB0CCB384BE49A33B4BDF2BDDBDB3CB513CE9109',X'55F77996BE18F686DC7CC0EA5E3788610B9D186C8AB67E1AD7736DC652E97DFF','aborted');
CREATE UNIQUE INDEX answerseal_changes ON answerseal_requests (tenant_key, changed);
CREATE INDEX answerseal_by_turn ON answerseal_requests (conversation_key, turn_key);
CREATE INDEX answerseal_by_run ON answerseal_requests (run_key, turn_key)
        WHERE run_key IS NOT NULL;
CREATE INDEX answerseal_open_by_tenant ON answerseal_requests (tenant_key, opened)
        WHERE decided_at IS NULL;
CREATE INDEX answerseal_open_by_conversation ON answerseal_requests (conversation_key, opened)
        WHERE decided_at IS NULL;
CREATE INDEX answerseal_open_by_run ON answerseal_requests (run_key, opened)
        WHERE decided_at IS NULL AND run_key IS NOT NULL;
CREATE INDEX answerseal_open_by_due ON answerseal_requests (deadline, occurrence_id, kind)
        WHERE decided_at IS NULL AND deadline IS NOT NULL;
CREATE INDEX answerseal_leases ON answerseal_runs (due_at) WHERE state = 'running';
CREATE INDEX answerseal_active_runs ON answerseal_runs (due_at)
        WHERE state IN ('queued', 'running');
COMMIT;
