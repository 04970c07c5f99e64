SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;
CREATE TABLE public.answerseal_checkpoints (
    tenant_key bytea NOT NULL,
    size bigint NOT NULL,
    kid text NOT NULL,
    checkpoint text NOT NULL
);
CREATE TABLE public.answerseal_edges (
    name text NOT NULL,
    secret_hash bytea NOT NULL,
    edge text NOT NULL,
    revoked_at bigint
);
CREATE TABLE public.answerseal_grown_logs (
    tenant_key bytea NOT NULL
);
CREATE TABLE public.answerseal_log (
    tenant_key bytea NOT NULL,
    "position" bigint NOT NULL,
    entry bytea NOT NULL
);
CREATE TABLE public.answerseal_requests (
    occurrence_id bytea NOT NULL,
    tenant_key bytea NOT NULL,
    conversation_key bytea NOT NULL,
    turn_key bytea NOT NULL,
    run_key bytea,
    kind text NOT NULL,
    opened bigint NOT NULL,
    changed bigint NOT NULL,
    size bigint NOT NULL,
    deadline bigint,
    decided_at bigint,
    claimed_at bigint,
    request text,
    settlement text,
    result text,
    resumed integer,
    created_at bigint,
    log_index bigint,
    ending text,
    voided integer,
    attempt bytea,
    asker text,
    votes text,
    policy text
);
CREATE TABLE public.answerseal_runs (
    run_key bytea NOT NULL,
    tenant_key bytea NOT NULL,
    names text NOT NULL,
    state text NOT NULL,
    generation bigint NOT NULL,
    holder bytea,
    due_at bigint NOT NULL,
    cancelled integer NOT NULL,
    attempt bytea
);
CREATE TABLE public.answerseal_schema (
    version integer NOT NULL
);
CREATE TABLE public.answerseal_stopped_turns (
    conversation_key bytea NOT NULL,
    turn_key bytea NOT NULL,
    cause text NOT NULL
);
CREATE TABLE public.answerseal_store (
    id text NOT NULL
);
CREATE TABLE public.answerseal_tenants (
    tenant_key bytea NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.answerseal_tree (
    tenant_key bytea NOT NULL,
    "position" bigint NOT NULL,
    hashes bytea NOT NULL
);
CREATE TABLE public.answerseal_workers (
    name text NOT NULL,
    secret_hash bytea NOT NULL,
    worker text NOT NULL,
    revoked_at bigint
);
INSERT INTO public.answerseal_checkpoints VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 6, 'POp_rGzGXL9htcHNEdaMDWYcqaBzkoNrUVZR_h5125Y', 'answerseal/v1/log/faa75b9a56b86445c0c671913b4f8a18/0f9f5f5df3243c3a753e1e3440828c951815ad1579a7f352f32cecb3ca75bd5c
6
KSARjMTWcV2oFRsRO/d9XT1ApZEJ2FJtteUL0WWS/p0=

— answerseal/v1/log/faa75b9a56b86445c0c671913b4f8a18/0f9f5f5df3243c3a753e1e3440828c951815ad1579a7f352f32cecb3ca75bd5c G/x4nDu1jU2eg3ec8BsilTULIe0/vsQEoBeOZ6nAl1ZYhZNFtgoDPoLysPwY4/qIL8617ARPEJ7f3guIcWTAltJ5pwc=
');
INSERT INTO public.answerseal_checkpoints VALUES ('\xb4422bcec03ec83ed35c4eb5254c8cc19d1585d3f6338597fe3c0ebb4df451e5', 1, 'POp_rGzGXL9htcHNEdaMDWYcqaBzkoNrUVZR_h5125Y', 'answerseal/v1/log/faa75b9a56b86445c0c671913b4f8a18/4c897b196768ec91793a4bcf70b1a13e18cbf07fc45da81a3e9756f8bb33b7ac
1
3kTf9L747CDA+pIfDmu1uEsjvEX35BcKLX/2Uh8KsaE=

— answerseal/v1/log/faa75b9a56b86445c0c671913b4f8a18/4c897b196768ec91793a4bcf70b1a13e18cbf07fc45da81a3e9756f8bb33b7ac MCk7ZPoFKj/BrxUDICd3Fa+ltFN0wl7rcHSa4x+BJHAbelO2E2x53KCDg+TjSuJjr1Uqf+ODDul5JjCyoTa3ty36zAQ=
');
INSERT INTO public.answerseal_edges VALUES ('slack', '\x41991592bdfa594b0ab3b7a5b7a42c688882668124a494d974413be40e16a06d', '{"tenants": [""], "public_key": {"edge_key": {"kty": "OKP", "crv": "Ed25519", "x": "EspFTD8OOt8br_0ioz_rjw0qVtw8r3-L_CHM5olvwWw", "kid": "o4kf_jzL49yuoH9Z-lmd2FT-d6FzDhJ3LBYPBNFrk_A", "alg": "EdDSA", "use": "sig"}}, "provider": "slack", "scope": "T01"}', NULL);
INSERT INTO public.answerseal_grown_logs VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 0, '\x8677616e737765727365616c2f76312f6c6f672d656e74727968617070726f76616c1a6b49d20058209d8d7a1589b89a7c34f4fb2f003385152d695fe48c35601a032c63771a91ad1a5820d0f4eaac5149cf006fabe7ace0a2f07ac05d5552dd2c94581cbb698949fc0e0258203a1f5da22f643df0a582e3cffff7bb3c083e3b23452e707a5d3e99ee1fe49cdc');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 1, '\x8477616e737765727365616c2f76312f6c6f672d656e7472796570757267651a6b49d2008100');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 2, '\x8677616e737765727365616c2f76312f6c6f672d656e74727968617070726f76616c1a6b49d2005820052d4debc4e48b101710d186b6b0f2b37c77a964f8ffc445f264c6295d8eb9fa5820335b0fc57253e86a3f9f34a4d4840a44729e541b31cb913cdfaef24e085d92d758203a1f5da22f643df0a582e3cffff7bb3c083e3b23452e707a5d3e99ee1fe49cdc');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 3, '\x8677616e737765727365616c2f76312f6c6f672d656e74727968617070726f76616c1a6b49d2005820f26963a1a9e5989dce504f963882e21a78a58852b23634e240502410f68c857d5820d0ac6334bd1430b620f22815236235e3eefb1e06b95babef779ab500b20cb79e58203a1f5da22f643df0a582e3cffff7bb3c083e3b23452e707a5d3e99ee1fe49cdc');
INSERT INTO public.answerseal_log VALUES ('\xb4422bcec03ec83ed35c4eb5254c8cc19d1585d3f6338597fe3c0ebb4df451e5', 0, '\x8677616e737765727365616c2f76312f6c6f672d656e74727968617070726f76616c1a6b49d2005820acec5b0ce1fa956c37c5df9893fbb8a98eba72f7c83bfc31b63048a3bde957a5582095c06de1b16486f134b5e9332e11d47a6a0d377139789cf765b9b77f7ad3e5b15820bfcb872037b047b86e1edc309cc95f0bcae091e842d0d450d74b85d4d3ec5399');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 4, '\x8677616e737765727365616c2f76312f6c6f672d656e74727968617070726f76616c1a6b49d20058201eebdef682a0fcc33e75f5c0848b0e0b6696507cbb4e8457f7b3e33f5b65d79458208e99adc55b8c529474a4fc3869bae3a32450f89ea5b3b16447ebf1d2dce15bcc58209d851e1ddb639233774c0795ac2c305d9b04b013b93a9019dacffd6ce5b72f5f');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 5, '\x8677616e737765727365616c2f76312f6c6f672d656e74727966616e737765721a6b49d200582020e3ec21f44c6647ab5b25b25ec5c5fedfcd94c66330ca8082149ad1fd7578f058208ec424629bacdaab6b4bdf8870a2c8e208f6757fc980f29a15000349a2b9c51258203a1f5da22f643df0a582e3cffff7bb3c083e3b23452e707a5d3e99ee1fe49cdc');
INSERT INTO public.answerseal_log VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 6, '\x8677616e737765727365616c2f76312f6c6f672d656e74727968617070726f76616c1a6b49d20058200c5d0877a208fc631f3075e743839246dcec6e471628bc9b556ab9c6c95a398d5820080b3d493e3fad8132fc95652ff236e89f7debb43cfd26a3043ee7362e86f37e58203a1f5da22f643df0a582e3cffff7bb3c083e3b23452e707a5d3e99ee1fe49cdc');
INSERT INTO public.answerseal_requests VALUES ('\x9d8d7a1589b89a7c34f4fb2f003385152d695fe48c35601a032c63771a91ad1a', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x0c3aa40109f2f2246541d76a00eb7f0c58ca4b6361cdcff0b345704f83bead8d', NULL, 'approval', 1, 2, 0, NULL, 1800000000, NULL, NULL, NULL, NULL, 0, 1800000000, 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\x052d4debc4e48b101710d186b6b0f2b37c77a964f8ffc445f264c6295d8eb9fa', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x92569421ae056ae063ba9a1d916ddd0d24df1580fa9ccfc5d63ebbba9c6d2fc1', NULL, 'approval', 3, 4, 760, NULL, 1800000000, NULL, '{"id":"b41f3d1c8d814d6ea10d92375a0b080f","occurrence":{"conversation_id":"c1","turn_id":"voided","call_id":"voided","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', '{"record":"0oRYX6MBJwRYK1BPcF9yR3pHWEw5aHRjSE5FZGFNRFdZY3FhQnprb05yVVZaUl9oNTEyNVkQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFh8iRprSdIAGmtLI4BYIAUtTevE5IsQFxDRhraw8rN8d6lk-P_ERfJkxildjrn6WCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmdhcHByb3ZlWCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmD29lhA03aYtErBtKtbUb3MXBRMrRL-Kpod0oopTA-wuDgHoCPrzMpGZX-iHyFPRm8lxOcKOXGaZrmn3YB_5Hh0HMXmBg","approves":true}', NULL, 0, 1800000000, 2, NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\xf26963a1a9e5989dce504f963882e21a78a58852b23634e240502410f68c857d', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x1c0df4b30841f61fe89cb96c4dde8c7ad3f44cb4d9cadc3f4d5e8f17d53a2db7', NULL, 'approval', 5, 6, 754, NULL, 1800000000, 1800000000, '{"id":"eef0241655f547bd91ac3a86df11251d","occurrence":{"conversation_id":"c1","turn_id":"ran","call_id":"ran","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', '{"record":"0oRYX6MBJwRYK1BPcF9yR3pHWEw5aHRjSE5FZGFNRFdZY3FhQnprb05yVVZaUl9oNTEyNVkQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFh8iRprSdIAGmtLI4BYIPJpY6Gp5ZidzlBPljiC4hp4pYhSsjY04kBQJBD2jIV9WCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmdhcHByb3ZlWCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmD29lhAOOSafZSQ2BsnYETHX4Q-vnkID-9ttqID1PpkdSAJFWZAXodSXyV7XIm1FWzBYQXHTtNxn1PXD_cu0Jaw0SQGAQ","approves":true}', '{"refunded":100}', 0, 1800000000, 3, NULL, NULL, '\xc038bdb9a833bb90386524785114d426', NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\x20e3ec21f44c6647ab5b25b25ec5c5fedfcd94c66330ca8082149ad1fd7578f0', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x849171ba895e2777a6a8fccc11ab62d726fcc4197606029da1d9042e136e8d8d', '\xd5594e946aa219385f69d2083ee9916e8fffed8cb61021fe550096961761da8c', '\x392eddcc8244a32570b0ddcaf98c470054da22e7ea972a4202cdd55ed2e703b7', 'question', 10, 11, 787, NULL, 1800000000, NULL, '{"id":"45e6187688d94bc694c4c4bd0d8a9d80","occurrence":{"conversation_id":"c2","turn_id":"t1","call_id":"ask","index":0,"tenant_id":""},"question":{"prompt":"Where?","options":[{"label":"staging","description":""},{"label":"production","description":""}],"key":"","header":"","multiple":false,"allow_text":false,"default":null},"run_id":"queued","allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', '{"record":"0oRYXaMBJwRYK1BPcF9yR3pHWEw5aHRjSE5FZGFNRFdZY3FhQnprb05yVVZaUl9oNTEyNVkQeClhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hbnN3ZXIudjErY29zZaBYV4caa0nSAFggIOPsIfRMZkerWyWyXsXF_t_NlMZjMMqAghSa0f11ePBYIMk5x8m9crRKGE8DMZFuQ3Joch90DC_oW_7YPtr8XIPraGFuc3dlcmVkgQH29lhA6YsgaKokmVo5rzZGm6tFOvJhnphmmzJDrOkRUfopoMlV0sOk0zsp7tu81lFnsoSQOs5NOUS3hCDU0UUaImpkDw"}', NULL, 1, 1800000000, 5, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\x0c5d0877a208fc631f3075e743839246dcec6e471628bc9b556ab9c6c95a398d', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x87401953117c05dd4c35171f4be618d19568f89aa988064af9b1cec86137eb70', NULL, 'approval', 12, 13, 704, NULL, 1800000000, NULL, '{"id":"c5b6bd2342ae43d3ad013b93d067ce05","occurrence":{"conversation_id":"c1","turn_id":"aborted","call_id":"aborted","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', '{"record":"0oRYX6MBJwRYK1BPcF9yR3pHWEw5aHRjSE5FZGFNRFdZY3FhQnprb05yVVZaUl9oNTEyNVkQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFhdiRprSdIAGmtLI4BYIAxdCHeiCPxjHzB150ODkkbc7G5HFii8m1VqucbJWjmNWCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmVhYm9ydPZkc3RvcPb2WECcbP0GiKkZ8Z_inoU6czlsGKMWUuJDCcXx-1MU1B_UjPcAdVAUxb2kik75KGWbhRbPxfaKlTvl4IP7VCCes_0P"}', NULL, 0, 1800000000, 6, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\xacec5b0ce1fa956c37c5df9893fbb8a98eba72f7c83bfc31b63048a3bde957a5', '\xb4422bcec03ec83ed35c4eb5254c8cc19d1585d3f6338597fe3c0ebb4df451e5', '\x9006c7b989d00876cd1081d5f5ea6399da271393e2baa24f4cc36e14d1472e65', '\xf030acd3f37b28b153f2d02ece368e3fa1979f5c4e12a2cfcacab6f23f234fc6', NULL, 'approval', 1, 2, 1599, NULL, 1800000000, NULL, '{"id":"4de4a2d46fab4aac83f121ef8a70277f","occurrence":{"conversation_id":"c1","turn_id":"vouched","call_id":"vouched","index":0,"tenant_id":"\u00fcn\u00ef\u0000code"},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":true,"responders":[{"provider":"slack","scope":"T01","external_id":"U1","display_name":"Alice"}],"created_at":1800000000,"deadline":null,"siblings":1}', '{"record":"0oRYX6MBJwRYK1BPcF9yR3pHWEw5aHRjSE5FZGFNRFdZY3FhQnprb05yVVZaUl9oNTEyNVkQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFi7iRprSdIAGmtLI4BYIKzsWwzh-pVsN8XfmJP7uKmOunL3yDv8MbYwSKO96VelWCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmdhcHByb3ZlWCAFFAjwfwXptOEsR2eKOKDQBiWL5yVxC_9XeqnVRwk2f2CEZXNsYWNrY1QwMWJVMWVBbGljZVgrbzRrZl9qekw0OXl1b0g5Wi1sbWQyRlQtZDZGekRoSjNMQllQQk5GcmtfQVhAH6lwbPZUObA_OBSxEroP3_IGin0mzC47e9HDUHx5h2I-JyJULbaVEeRHCOcCM4VLdoZBQnOYgF50rXHEp8TuAg","edited_args":"{\"amount\":50}","assertion":"0oRYaqMBJwRYK280a2ZfanpMNDl5dW9IOVotbG1kMkZULWQ2RnpEaEozTEJZUEJORnJrX0EQeDZhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5yZXNwb25kZXItYXNzZXJ0aW9uLnYxK2Nvc2WgWI6IGmtJ0gAaa0nTLFggrOxbDOH6lWw3xd-Yk_u4qY66cvfIO_wxtjBIo73pV6VYIDbnl7Tsw3RvVhS-HtxoWgACqoeVaqDyWQltZ07UtpeyZ2FwcHJvdmVYIAUUCPB_Bem04SxHZ4o4oNAGJYvnJXEL_1d6qdVHCTZ_YIRlc2xhY2tjVDAxYlUxZUFsaWNlWEDRa7jeHrk9ZEkno6uOsm8hnJEEm17qHEKvpYrLVN5jGtN5gspvdBaXXa1L65ZgbupZG4ejo4CpnshDzY6xw4QA","edge_key":{"edge_key":{"kty":"OKP","crv":"Ed25519","x":"EspFTD8OOt8br_0ioz_rjw0qVtw8r3-L_CHM5olvwWw","kid":"o4kf_jzL49yuoH9Z-lmd2FT-d6FzDhJ3LBYPBNFrk_A","alg":"EdDSA","use":"sig"}},"approves":true}', NULL, 0, 1800000000, 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\x1eebdef682a0fcc33e75f5c0848b0e0b6696507cbb4e8457f7b3e33f5b65d794', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x9d8635d9643f0acf36529bf881c2108e7e7b90e11196e2455fafe354e10361e9', NULL, 'approval', 7, 9, 2315, NULL, 1800000000, NULL, '{"id":"aeb26ee2cbaa4e588b200f60d984af61","occurrence":{"conversation_id":"c1","turn_id":"quorum","call_id":"quorum","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', '{"record":"0oRYX6MBJwRYK1BPcF9yR3pHWEw5aHRjSE5FZGFNRFdZY3FhQnprb05yVVZaUl9oNTEyNVkQeCthcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5hcHByb3ZhbC52MStjb3NloFh8iRprSdIAGmtLI4BYIB7r3vaCoPzDPnX1wISLDgtmllB8u06EV_ez4z9bZdeUWCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmdhcHByb3ZlWCA255e07MN0b1YUvh7caFoAAqqHlWqg8lkJbWdO1LaXsmD29lhAjMn4gLh_Y8G7ddkJ732YNZOdrsLciMeGgK0Rt5JzhzAVPog3h6Qk57y2IJezOq3s1-UAgkchiRr1q6fJGIuiDw","submission":"8096f51b910f2ae9e1d1beb0215c59f6cda02bd50ef19b516c1d97580e1799b7","approves":true,"votes":["0oRYW6MBJwRYK280a2ZfanpMNDl5dW9IOVotbG1kMkZULWQ2RnpEaEozTEJZUEJORnJrX0EQeCdhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC52b3RlLnYxK2Nvc2WgWGyHGmtJ0gAaa0sjgFggHuve9oKg_MM-dfXAhIsOC2aWUHy7ToRX97PjP1tl15RYIDbnl7Tsw3RvVhS-HtxoWgACqoeVaqDyWQltZ07UtpeyZ2FwcHJvdmVghGVzbGFja2NUMDFiVTFlQWxpY2VYQFRX-x2ERCuPDiIvYlN6I7-8hoi3oe_qA3njyN8ONeidk7zjRJ58rAStBet-cdEMjkLjM5gkj9f-G32m-mKnrww","hngaYW5zd2Vyc2VhbC92MS9wYXNza2V5LXZvdGVYK0ZPVDN5LUlUMlk2RWZGUmRuaWJVZktQNEo4TW1zVGZEYndfY2xUQmE3b2tYaYcaa0nSABprSyOAWCAe6972gqD8wz519cCEiw4LZpZQfLtOhFf3s-M_W2XXlFggNueXtOzDdG9WFL4e3GhaAAKqh5VqoPJZCW1nTtS2l7JnYXBwcm92ZWBQ-fyO_Nuaf77kcfQXJ5-XPFglxO8yGrkIICA1LP29WwgnC061pJvON439z6f84qBGBZYFAAAAAFiDeyJ0eXBlIjoid2ViYXV0aG4uZ2V0IiwiY2hhbGxlbmdlIjoiRlNaOUVDU05kT0JWa2dXelNuRVY3em1rX0s0aXFDOE9fN1JDb2ROdnlEVSIsIm9yaWdpbiI6Imh0dHBzOi8vb2suZXhhbXBsZSIsImNyb3NzT3JpZ2luIjpmYWxzZX1YQHed7Z3dMVqwg6c1lPAI9lbbpc8tEQfGaao1NIamEC9iTovKFA98LgwqmGLaf6L0Xyrz-SdPrlEaR2qXcUQuZNU"],"voted":["alice","bob"]}', NULL, 0, 1800000000, 4, NULL, NULL, NULL, NULL, NULL, '{"threshold":2,"approvers":[{"name":"alice","passkeys":[],"vouched":[{"provider":"slack","scope":"T01","external_id":"U1","display_name":"Alice","edge_key":{"kty":"OKP","crv":"Ed25519","x":"EspFTD8OOt8br_0ioz_rjw0qVtw8r3-L_CHM5olvwWw"}}]},{"name":"bob","passkeys":[{"credential_id":"-POMNZZtj7ccJQm-hifQ_g","public_key":"MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE9qPoI_RlPjko7ZzifW76ivZtmaAJxtlVH-DXyUGyrHj_UCchIXV2TMrZW1wmrK3coFd8fYP1LVRd39rIk-K6uQ","rp_id":"ok.example","origin":"https://ok.example"}],"vouched":[]}]}');
INSERT INTO public.answerseal_requests VALUES ('\x77d9b276ffa1d2931c6e22aec2380584ff5fd3b648912c575c0859d5ca27da73', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x847d0a2dde57175f2cb6ba3d963ce8ac09bb4a8ceb6f873476656d548a165419', NULL, 'approval', 14, 14, 347, 1800000000, NULL, NULL, '{"id":"a4551d62cae94591aa0ada8764aad9fb","occurrence":{"conversation_id":"c1","turn_id":"withdrawn","call_id":"withdrawn","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', NULL, NULL, NULL, 1800000000, NULL, '"the agent withdrew the request"', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\xfd8263697716abaf2f04b783173251b42987db3a1b9691dc2ccbdd29454948eb', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x461331d5106f2048f56f4daaf3c41c4edb31bad0350133792ee95f4cc3b49a36', NULL, 'approval', 15, 15, 461, NULL, NULL, NULL, '{"id":"bb42250c18274a82898af82d6d3f4216","occurrence":{"conversation_id":"c1","turn_id":"open","call_id":"open","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":null,"allow_edits":true,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1,"context":{"summary":"Parcel lost","asked_by":"","agent":"","link":"https://shop.example/1"},"edit_schema":{"type":"object"}}', NULL, NULL, NULL, 1800000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.answerseal_requests VALUES ('\x203ebb2a54b692f3b197e01b51bc68e77f134d2f7b0970cd14919e68700d84ba', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x3c336cc5b2379e56f6968c5f1288510e647fe4c17e2496a4cb98e0501bb16eeb', '\xa615a2e05d06ed4cc09ce768125e8c58b6c4a204278d12206a1fd977122e5ae4', 'approval', 16, 17, 859, NULL, NULL, NULL, '{"id":"c9819724408e40afbf865daa40e75c46","occurrence":{"conversation_id":"c1","turn_id":"voting","call_id":"voting","index":0,"tenant_id":""},"approval":{"name":"refund","args":"{\"amount\":100,\"note\":\"na\u00efve \\u0000 100% ?\"}"},"run_id":"waiting","allow_edits":false,"responders":null,"created_at":1800000000,"deadline":null,"siblings":1}', NULL, NULL, NULL, 1800000000, NULL, NULL, NULL, NULL, NULL, '["0oRYW6MBJwRYK280a2ZfanpMNDl5dW9IOVotbG1kMkZULWQ2RnpEaEozTEJZUEJORnJrX0EQeCdhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC52b3RlLnYxK2Nvc2WgWGyHGmtJ0gAaa0sjgFggID67KlS2kvOxl-AbUbxo538TTS97CXDNFJGeaHANhLpYIDbnl7Tsw3RvVhS-HtxoWgACqoeVaqDyWQltZ07UtpeyZ2FwcHJvdmVghGVzbGFja2NUMDFiVTFlQWxpY2VYQHKy7Zh-6em9qp5zULB0hZ-OUpMuxYTSkqLBz5O3HK-w8WzMWJjJbCpCjwta8tUXvWXyR4dk8BV2kONwaTTGGgY"]', '{"threshold":2,"approvers":[{"name":"alice","passkeys":[],"vouched":[{"provider":"slack","scope":"T01","external_id":"U1","display_name":"Alice","edge_key":{"kty":"OKP","crv":"Ed25519","x":"EspFTD8OOt8br_0ioz_rjw0qVtw8r3-L_CHM5olvwWw"}}]},{"name":"bob","passkeys":[{"credential_id":"-POMNZZtj7ccJQm-hifQ_g","public_key":"MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE9qPoI_RlPjko7ZzifW76ivZtmaAJxtlVH-DXyUGyrHj_UCchIXV2TMrZW1wmrK3coFd8fYP1LVRd39rIk-K6uQ","rp_id":"ok.example","origin":"https://ok.example"}],"vouched":[]}]}');
INSERT INTO public.answerseal_runs VALUES ('\x392eddcc8244a32570b0ddcaf98c470054da22e7ea972a4202cdd55ed2e703b7', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '["","queued","45e6187688d94bc694c4c4bd0d8a9d80"]', 'queued', 1, '\xebad2702f01b8a1bf60534244fdd2b28', 1800000000, 0, NULL);
INSERT INTO public.answerseal_runs VALUES ('\xa615a2e05d06ed4cc09ce768125e8c58b6c4a204278d12206a1fd977122e5ae4', '\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '["","waiting","c9819724408e40afbf865daa40e75c46"]', 'waiting', 0, '\xebad2702f01b8a1bf60534244fdd2b28', 1800000000, 0, NULL);
INSERT INTO public.answerseal_schema VALUES (1);
INSERT INTO public.answerseal_schema VALUES (2);
INSERT INTO public.answerseal_schema VALUES (3);
INSERT INTO public.answerseal_stopped_turns VALUES ('\x608a85e89bcd522d8bbd520efb0ccb384be49a33b4bdf2bddbdb3cb513ce9109', '\x87401953117c05dd4c35171f4be618d19568f89aa988064af9b1cec86137eb70', 'aborted');
INSERT INTO public.answerseal_store VALUES ('faa75b9a56b86445c0c671913b4f8a18');
INSERT INTO public.answerseal_tenants VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', '""');
INSERT INTO public.answerseal_tenants VALUES ('\xb4422bcec03ec83ed35c4eb5254c8cc19d1585d3f6338597fe3c0ebb4df451e5', '"\u00fcn\u00ef\u0000code"');
INSERT INTO public.answerseal_tree VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 0, '\x531e3742be02dc2c8c3cf304d2a0bd06a432c4f900c3c9ea650fabdc17acd1f2');
INSERT INTO public.answerseal_tree VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 1, '\x87e7969984c51f7aa0847af355e10315b2069e145127f3d2d5b15c484a92d32d60b85fd59b752eb29cfcfcd0fb7ffec3d6e01e7384bab1aafc3f1fab5e62fdba');
INSERT INTO public.answerseal_tree VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 2, '\x34cf6b1bfe8f9ad6a3533e4f59a81ddce6e8dfb47ebb04473dc46b6d26ab737f');
INSERT INTO public.answerseal_tree VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 3, '\xbd64e2118051f0c75e6e816704ebe6868f0b0d8f80067e5568e99d45241205693e9d922c07bff947da69452427f6041e6ee38730e81e1f53ee186c6d03224645827ae3959defd3b1635b9a4802a846db5fa5f848a413ce074678f35b7cbc5afb');
INSERT INTO public.answerseal_tree VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 4, '\xbaa056ab6c8fe3f2013c182a0757433bbe5be579224bec37f2d912b73b626ddf');
INSERT INTO public.answerseal_tree VALUES ('\xf55981f997a5da442efecbd8797bbf874cbf62f24105cf62202f00183a310771', 5, '\xd3c99623a8d67e4a31416a4faf5581336f5519a2ad4dced9c9ac2a5e9b27589d9266d1f508fb6f7b0cf962e702e3d25b354d649d928d33f389930bc39130c734');
INSERT INTO public.answerseal_tree VALUES ('\xb4422bcec03ec83ed35c4eb5254c8cc19d1585d3f6338597fe3c0ebb4df451e5', 0, '\xde44dff4bef8ec20c0fa921f0e6bb5b84b23bc45f7e4170a2d7ff6521f0ab1a1');
INSERT INTO public.answerseal_workers VALUES ('agent', '\xc5912701635485f43f0d3ff622dda2981ac497af0fc0f0728ae7719e33e1e9ee', '{"tenants": ["", "\u00fcn\u00ef\u0000code"]}', NULL);
INSERT INTO public.answerseal_workers VALUES ('former', '\x4a2e121c3d0a76e937a9a4ca9c1e901216412a5f0360294e2c81f8b05e905561', '{"tenants": ["", "\u00fcn\u00ef\u0000code"]}', 1798226951);
ALTER TABLE ONLY public.answerseal_checkpoints
    ADD CONSTRAINT answerseal_checkpoints_pkey PRIMARY KEY (tenant_key);
ALTER TABLE ONLY public.answerseal_edges
    ADD CONSTRAINT answerseal_edges_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.answerseal_edges
    ADD CONSTRAINT answerseal_edges_secret_hash_key UNIQUE (secret_hash);
ALTER TABLE ONLY public.answerseal_grown_logs
    ADD CONSTRAINT answerseal_grown_logs_pkey PRIMARY KEY (tenant_key);
ALTER TABLE ONLY public.answerseal_log
    ADD CONSTRAINT answerseal_log_pkey PRIMARY KEY (tenant_key, "position");
ALTER TABLE ONLY public.answerseal_requests
    ADD CONSTRAINT answerseal_requests_pkey PRIMARY KEY (occurrence_id, kind);
ALTER TABLE ONLY public.answerseal_runs
    ADD CONSTRAINT answerseal_runs_pkey PRIMARY KEY (run_key);
ALTER TABLE ONLY public.answerseal_schema
    ADD CONSTRAINT answerseal_schema_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.answerseal_stopped_turns
    ADD CONSTRAINT answerseal_stopped_turns_pkey PRIMARY KEY (conversation_key, turn_key);
ALTER TABLE ONLY public.answerseal_tenants
    ADD CONSTRAINT answerseal_tenants_pkey PRIMARY KEY (tenant_key);
ALTER TABLE ONLY public.answerseal_tree
    ADD CONSTRAINT answerseal_tree_pkey PRIMARY KEY (tenant_key, "position");
ALTER TABLE ONLY public.answerseal_workers
    ADD CONSTRAINT answerseal_workers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.answerseal_workers
    ADD CONSTRAINT answerseal_workers_secret_hash_key UNIQUE (secret_hash);
CREATE INDEX answerseal_active_by_tenant ON public.answerseal_runs USING btree (tenant_key, due_at) WHERE (state = ANY (ARRAY['queued'::text, 'running'::text]));
CREATE INDEX answerseal_active_runs ON public.answerseal_runs USING btree (due_at) WHERE (state = ANY (ARRAY['queued'::text, 'running'::text]));
CREATE INDEX answerseal_by_run ON public.answerseal_requests USING btree (run_key, turn_key) WHERE (run_key IS NOT NULL);
CREATE INDEX answerseal_by_turn ON public.answerseal_requests USING btree (conversation_key, turn_key);
CREATE UNIQUE INDEX answerseal_changes ON public.answerseal_requests USING btree (tenant_key, changed);
CREATE INDEX answerseal_checkpoints_by_key ON public.answerseal_checkpoints USING btree (kid);
CREATE INDEX answerseal_due_by_tenant ON public.answerseal_requests USING btree (tenant_key, deadline, occurrence_id, kind) WHERE ((decided_at IS NULL) AND (deadline IS NOT NULL));
CREATE INDEX answerseal_leases ON public.answerseal_runs USING btree (due_at) WHERE (state = 'running'::text);
CREATE INDEX answerseal_open_by_conversation ON public.answerseal_requests USING btree (conversation_key, opened) WHERE (decided_at IS NULL);
CREATE INDEX answerseal_open_by_due ON public.answerseal_requests USING btree (deadline, occurrence_id, kind) WHERE ((decided_at IS NULL) AND (deadline IS NOT NULL));
CREATE INDEX answerseal_open_by_run ON public.answerseal_requests USING btree (run_key, opened) WHERE ((decided_at IS NULL) AND (run_key IS NOT NULL));
CREATE INDEX answerseal_open_by_tenant ON public.answerseal_requests USING btree (tenant_key, opened) WHERE (decided_at IS NULL);
CREATE INDEX answerseal_settled ON public.answerseal_requests USING btree (tenant_key, kind, changed) WHERE (settlement IS NOT NULL);
