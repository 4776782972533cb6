--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: saferetry_write_1(smallint[], text[], bigint[], timestamp with time zone[], bytea[], bytea[], text[], text[], text[], text[], timestamp with time zone[], timestamp with time zone[], timestamp with time zone[], boolean[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.saferetry_write_1(kinds smallint[], ids text[], versions bigint[], createds timestamp with time zone[], sealeds bytea[], replaced bytea[], keys text[], states text[], providers text[], owners text[], updateds timestamp with time zone[], expiries timestamp with time zone[], dues timestamp with time zone[], purgeds boolean[]) RETURNS text
    LANGUAGE plpgsql
    SET lock_timeout TO '2ms'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    one text;
    written text[];
    busy text[];
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    busy := '{}';
    FOREACH one IN ARRAY ids LOOP
        IF NOT pg_try_advisory_xact_lock(hashtextextended(one, 8313473824193475700)) THEN
            busy := busy || one;
        END IF;
    END LOOP;

    IF 0 = ANY (kinds) THEN
        WITH changed AS (
            INSERT INTO saferetry_operations (id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
            SELECT id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged
            FROM (SELECT unnest(kinds), unnest(ids), unnest(versions), unnest(createds), unnest(sealeds), unnest(keys), unnest(states),
                    unnest(providers), unnest(owners), unnest(updateds), unnest(expiries), unnest(dues), unnest(purgeds))
                AS w (kind, id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
            WHERE kind = 0 AND id <> ALL (busy)
            ON CONFLICT (id) DO NOTHING
            RETURNING id)
        SELECT array_agg(id) INTO written FROM changed;
    END IF;

    -- "IS TRUE" keeps the planner from finding rows through any index but the ID's.
    IF 1 = ANY (kinds) THEN
        WITH changed AS (
            UPDATE saferetry_operations o
            SET version = w.version, sealed = w.sealed, key = w.key, state = w.state, provider = w.provider, owner = w.owner,
                updated = w.updated, key_expires = w.key_expires, due = w.due, purged = w.purged
            FROM (SELECT unnest(kinds), unnest(ids), unnest(versions), unnest(createds), unnest(sealeds), unnest(keys), unnest(states),
                    unnest(providers), unnest(owners), unnest(updateds), unnest(expiries), unnest(dues), unnest(purgeds))
                AS w (kind, id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
            WHERE w.kind = 1 AND w.id <> ALL (busy) AND o.id = w.id AND (o.version = w.version - 1 AND o.created = w.created) IS TRUE
            RETURNING o.id)
        SELECT written || array_agg(id) INTO written FROM changed;
    END IF;

    IF 2 = ANY (kinds) THEN
        WITH changed AS (
            DELETE FROM saferetry_operations o
            USING unnest(kinds, ids, versions, createds) AS w (kind, id, version, created)
            WHERE w.kind = 2 AND w.id <> ALL (busy) AND o.id = w.id AND (o.version = w.version AND o.created = w.created) IS TRUE
            RETURNING o.id)
        SELECT written || array_agg(id) INTO written FROM changed;
    END IF;

    IF 3 = ANY (kinds) THEN
        WITH changed AS (
            UPDATE saferetry_operations o SET sealed = w.sealed
            FROM unnest(kinds, ids, versions, sealeds, replaced) AS w (kind, id, version, sealed, prefix)
            WHERE w.kind = 3 AND w.id <> ALL (busy) AND o.id = w.id AND o.version = w.version
                AND substr(o.sealed, 1, length(w.prefix)) = w.prefix
            RETURNING o.id)
        SELECT written || array_agg(id) INTO written FROM changed;
    END IF;

    IF cardinality(written) = cardinality(ids) THEN
        RETURN 'all';
    END IF;
    RETURN (SELECT string_agg(CASE WHEN id = ANY (written) THEN 'w' WHEN id = ANY (busy) THEN 'b' ELSE 'c' END, '' ORDER BY n)
        FROM unnest(ids) WITH ORDINALITY AS w (id, n));
END
$$;


--
-- Name: saferetry_write_one_1(smallint, text, bigint, timestamp with time zone, bytea, bytea, text, text, text, text, timestamp with time zone, timestamp with time zone, timestamp with time zone, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.saferetry_write_one_1(kind smallint, w_id text, w_version bigint, w_created timestamp with time zone, w_sealed bytea, replaced bytea, w_key text, w_state text, w_provider text, w_owner text, w_updated timestamp with time zone, w_key_expires timestamp with time zone, w_due timestamp with time zone, w_purged boolean) RETURNS text
    LANGUAGE plpgsql
    SET lock_timeout TO '2ms'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    IF NOT pg_try_advisory_xact_lock(hashtextextended(w_id, 8313473824193475700)) THEN
        RETURN 'b';
    ELSIF kind = 0 THEN
        INSERT INTO saferetry_operations (id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
        VALUES (w_id, w_version, w_created, w_sealed, w_key, w_state, w_provider, w_owner, w_updated, w_key_expires, w_due, w_purged)
        ON CONFLICT (id) DO NOTHING;
    ELSE
        UPDATE saferetry_operations
        SET version = w_version, sealed = w_sealed, key = w_key, state = w_state, provider = w_provider, owner = w_owner,
            updated = w_updated, key_expires = w_key_expires, due = w_due, purged = w_purged
        WHERE id = w_id AND (version = w_version - 1 AND created = w_created) IS TRUE;
    END IF;
    RETURN CASE WHEN FOUND THEN 'all' ELSE 'c' END;
END
$$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: saferetry_operations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.saferetry_operations (
    version bigint NOT NULL,
    created timestamp with time zone NOT NULL,
    updated timestamp with time zone NOT NULL,
    key_expires timestamp with time zone,
    due timestamp with time zone,
    purged boolean NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    sealed bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='5000', vacuum_index_cleanup='on');
ALTER TABLE ONLY public.saferetry_operations ALTER COLUMN sealed SET STORAGE EXTERNAL;


--
-- Name: saferetry_schema; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.saferetry_schema (
    version integer NOT NULL,
    store text DEFAULT gen_random_uuid() NOT NULL
);


--
-- Name: saferetry_secrets; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.saferetry_secrets (
    number bigint NOT NULL,
    label text NOT NULL,
    retired boolean NOT NULL
);


--
-- Data for Name: saferetry_operations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/prepared', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'prepared', 'vellus', 'owner', '\x014d80e4661d7f5467a7e084e09112748170de26192e8f082f0f23f569fc989188eb9b868f3ebb9d082f47567c87d81d863718e4004485472f08f77f871aa2f5aa4392e69de8e22d124d044b8f4225fe8e94ded34b33f822b76e19e6a7d51b9864233e98cc07c811dcb3c51ac063f5c45283202a469c79466620da40d5b10b30657ca4026000f7b768719a80aa67ca1889309a85af4c37e90b8a03f3b5c23afe771c8e08732bce02912af049037b2956fbf56ab6aec89b1149f3213f9974386626f484c4f1368789fd9626294448b574370e22912aae6010833fa1161924b1942afbb2e55f9a45334cfbb4ab3fb4097844d1ddbdbd8b6eb57b00f787981a2db014661ae0232be26b7623c061ee9cc3f4b7b6456ed788dddb89165739dfeaa74af922c0e20554a0facc6a2dcf8d8f1d03a35602a89e066759f36d7b778c2d78fb00669652a38b5eb0ff1a7ef74b0eb5e9f2da02f8956d535932f3fecb7857123337c69223c4d51d0ce2672102c6a0e427b2586a1e0cb12b5dd019173b261c29c7aa7afaa8628c004107b472b2f5225cc4eaf46baa34033c004ccdf626a1959a9f8fa9832cd21792b7389e2adff3074da963210fe0d1def3ea9f172882398af40602727f9b84065a3cf479124e637fec093a4bcde9acd97f918ec8ff9741550d7c12d9cca94bfd27cdf7dd20cb18fd2e237abc9154776f1ecebe53ae405f994f44a0f0a47971170c7e9ea06c009d2b2d2094cb69634c3a89a1fc4ddb6b7d1cf818f88587684fd4902c9577cc9e3af1cb1bc83529eec32a8f8219464804a59af9635ac95f3e48a2222fdbec1d82edbb962c601a566845f8e336d4846f99555ed599cae2322ff8d3f85f68fad33d7fd50cf5d08c66e893f8a550436fb7a5b63a06347b2358716d052495bb571bdd3a6e6542aaf43d8767980f7d2ae83b9c0c55eed11ade2c645c4799');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/pending', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'pending', 'vellus', 'owner', '\x014d80e4667128340f2a499640a5ecbaf64a6c08532d73eb06419c70e6f028d49b01bbbd9db42eae6743dc363db86c16a803a8fcd15df3cce598fda99f93d014d0301992710dfd5e76ea26c4fd30bfd212f402a33221c4b63621b8861054f98392ca9d425568ced644ed60dcb0e25090167c47dd3a2670d8bc80ff854804e87768049aece656967a8c8a7840a985e3ab705f886c935ec84852e716dbbc3ae397742531fbbd3a085ae619cd2c7a1294f04f3233bc5f49f5282e29814fcc7aa5ae796790118ddc0606b9316d0541e424f637f15a023d6088b246a70562637c1758d0b42b58b099f6b1cb897a5b77ce08e60aec2f3829d6fe0eda4a0b1e829ba401bd8d30d17fa98cf210f867984518f9310b2068047f476f02c0646905b284e692b17d91bf8a8cb4a687fbf20beca6b2219b6dcbd5cc9906ddfe2fdc88f2ee48df2df6c5795c9393b87f40f7b27a17985c3912851bc1746937d176b58eb3f15531c4b9f9ee27b26f2fd6ac2f9734f16cf6db20de314840d64b9822fa0633b269c69d586c26c5c23de023c02b859ecdcf993d2c340590fc0b608a8ddfb75a93a53959e829c463e416de2946e7380c3ea02a5902828498a7cb111f37640f84509e86e9f62060419da9c3dbfcdc9be35b0ae140b225ffe79526d0ea1275ed69fb7b962f6a6842d7fd5c3f4a0a598f38e66bd657468fb268a4a4b0be54f593d8f7b8b8b688487b06855e53f97ed63843eaf0e8ea7f93ba97352f57d554d6341eec368c13452e11e1941f4304d517dc6d741ca0d4ea62b3d2004ca853ad9e2eedb6fee30c53dce9b005126b0acaa6ddea743e5ddbdcb09893c8211caa1a7cd37fb5ae1050589e0f72581fb318f417e55a19edeac5878360e3a177c4519fa6b1930657abba66fd697d8b0d883e8e462ab87d245210f1b61ac269857b84caf21b9e0e126aab984ed58411');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/unknown', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'unknown', 'vellus', 'owner', '\x014d80e46686476697e7c3bb98d67bbf86b796a09cf30db88677740843f3f22c8b1f9f1d099e3fe4c8d2be6fd35a75b9cab878ae68f313bb077f021dd2c817f0fc0bf5865041032b0d31a3b5195580292ba040eb961d0503c6461f6df943aaaacac9fe6ff08fbffb44559444d69fc44b09f2bcf0eaabeb69bd62d73fba4af5653f4ef8ed56d691a3a7104c87d503a5c7c1a470fd5fb2adc96f182da39369fe21c0030e916f17bbb4cf1651d755d64a1b281bf66cc8630c81376bb429a5d97e86d801f07bad7ffacd674155587a1b9ffe7a0b1d2d12070e89c224d77c08af1391d6868cac48cbfa145193ccc9229256a1d7f373d3fd9af3ab0863872041b1521fa185fc107c03164faf75578ed0a05f4a1079094c0c4134835c7cb6dd5206181da33d9f32dff0bfd2fd48a27fb8edd5f985030e2665900fa1a46113fdabd447ce64a78ddbb6d75909261f0581d315a87aac2fdc45c56a51ba24669b263b64bba745186dc5e3d21321de47b24f110d956b44cc3cef69b42d13236bbcb71ddb7ef0869d252279bff82de373a42c9c252203357513cb19b428e060dca7aa16839e1136a86def6da1f3a4f4ffef3e546c8bfb0a0e6b9371803b839cbe220f4155255ada176ca632a8aabe6c05abcfefb21ff0118f41edc5f187a9b6cd0eae05532dedcf59aced9ef2cabfca7559b92302f49c921ff0ff468c5c56e7a21d0ae551bfd2f8581ab5222317e1cca9302242e555587d400030746176cf56ccb7da6e1a88ff32ffd6482ab395cf648966e06f97e73a99338954cd609dbef194f0c3c4400a6346c2014c468413c253687a17dd02c69ba87a5fac82ffa11eda4f73da72b230ed45120c977dfb542ad317dde599cf2d82d9fabcce922963f0bc130d6cd3465766e8400c070b725e8ce16443672b78805969ac4b05361e247e770dee8d6920f857605386cf9473');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/succeeded', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'succeeded', 'vellus', 'owner', '\x014d80e46678cd894211cf6eabbdba44961151c2dc49896d8420f76db5e2cce237f729e56718c4683fbb62957c4876c72a362e314866e42e07e58d05965bf921f09a3b7107529ce8ee14f17229de0c207c60ba157636a71e023bb073210a6e7a8898bbcdae8654b7bcf31cff26ca07c1749f3ef6101b17e90546d6c23060c19009ae9164d69a51bbeffe1f19dc45fa8ccbdd6f7eda290ba9e0be86876e416dd8a8fd703710af99b75076941d4aeee2a962f74834e30b9ed2d2bb410751eedfd748f181ebcdae61785b99c01bdc53c3ce502da10a5a51407c602a7e288db386250ebfe37bf576818269e2eaa33c22f6064afbbd58ccd533628ecfe0ca5562def1b220736522f3780f6fd70cf2e29fd5dd035b1128de44be2b8bba43c3b75e2890fdccb4e5a6e3f53ef7b18d92b7b2ed051777e1f9b37028806d7c7a95b0f6a642dd75189d6cfee9a87ad1d139cb7fe775481cc6f71df4823b8fc25d4739e90cdaa929e2d370ee84c6d14f052a604210593915c2f2df8d7981f0547d07939d892d28be15618f18064a5f52cd63b03f4df6d2ae878aa0ffacfe49ec0641508528a26b2446c7ad59266b7a9e0770821b270c477618eec21745e86451af81dde080f76bb22ef4cacd226adb83d18637f5d2489ff257c143222937fc80b8011658d81f522a3d40b2b18e24cfdb63c56f5250066373fe4ffd6138b55035dc217c7b8748c7c55f96c8ffeb1746ddd68cf0e5616815600abaa1bae571f61cefe6cf2e804386c657a7f4021b23c4ca2665e27ab94ac8380aedc1ee691987193f363a95dd50dc775095bd0b9b7f8e1500755c0964b710b17042ec1e4fbb7873688d31');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/failed', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'failed', 'vellus', 'owner', '\x014d80e4660184c087de8cc8f2ace6c6a16a971a3aa35958bf664ca1afb033401646404cd234af5c56a29e91110b787903a0ef5ba7733f996b1db09b607165d7bb71a2933d64f4ac18b38157b148fcbff69544e761e4c72d84a0b86d94d872c75f8ca9d330fff57a2c2ae7cca3b4e13aaf844fb94421e1fe2e82263f80227709cce4b76acd7aa7001e139b6241f4e5a23501bd95136a6af19708572ea9bacbf9d6c7c9641fb7e68d27fd439526706af85ebd012a949f4c3c8bb5714c2f021c65b47c192cb607fd872c126196be895db74bb41cf1076f50697f1b13c05c09d84e4906957aa8f2027e15e7c4e5fe9ad0009da0bf8436258bb69cf4290da803f688589ae2051afce2dacad96fd75dd33abe81b0ff20d0d51178877e683fff0c23d05f328e8d56079622be841c17654ff293fa241b174cc48e4e49ed8b7a63befa5f84766c1dc2a2da395c512457479e6f251b6e70d4bafa13fc33cd32cc37df1101b0f88b118bc767d60a89f0d65dfbc0834d79bbb61da9dead824d1c38e4753f20931e28295fe88b95b5e62f9e3bd45a987d39007a2275acc3f5c111d3a09ae3b352b1186f06c372c443351fe227d6fe7dacb03d347d1857da13c4d855963ad3f8dc8241599fdc9927d85fc5153d492c1ded6edb3d2f8d50b2a3527c351344ecf9e5933638d9b7ce5581c2db41c2d877159aaee35fa8bc894ec88be58f61e33f6f04032a1b559aac8b51b7183198124c0f8fdad7bce44e1f115eeb35cd4454059fc818aa79d982c96f21b8a1f273eaf9a82305010c40c483e6042554645aa373e2bc60fe017f87ce1aea8711151295ad95e60426fcc0705cf0269e');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '0001-01-01 00:00:00+00', NULL, NULL, true, 'order/tombstone', '', 'succeeded', '', '', '\x014d80e466c6af7542a61cd69eb8ca3e0d8aa7dd9db1a17f6b2b06d12edb2d85a1a98a209bf91480e74692a9a3881558c3b6a72ee54d6d7ac0e8607648a8c8680301009978f936422108cfd26251f784299780f71750f353c0e49b2a53f78253cb0e709aeac8b0b360e2dc5fa3df32af8c38391b5ae5f199ab6b037289b65315ac447763517d66c2ded17bea85e2a55f6df33d50ec');


--
-- Data for Name: saferetry_schema; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.saferetry_schema (version, store) VALUES (1, 'ed274d2a-cc3e-4f42-ba23-f4bac1f2feb3');


--
-- Data for Name: saferetry_secrets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.saferetry_secrets (number, label, retired) VALUES (1, '014d80e466', false);


--
-- Name: saferetry_operations saferetry_operations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saferetry_operations
    ADD CONSTRAINT saferetry_operations_pkey PRIMARY KEY (id);


--
-- Name: saferetry_schema saferetry_schema_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saferetry_schema
    ADD CONSTRAINT saferetry_schema_pkey PRIMARY KEY (version);


--
-- Name: saferetry_secrets saferetry_secrets_label_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saferetry_secrets
    ADD CONSTRAINT saferetry_secrets_label_key UNIQUE (label);


--
-- Name: saferetry_secrets saferetry_secrets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saferetry_secrets
    ADD CONSTRAINT saferetry_secrets_pkey PRIMARY KEY (number);


--
-- Name: saferetry_operations_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX saferetry_operations_due ON public.saferetry_operations USING btree (owner, date_bin('00:00:00.01'::interval, due, '1970-01-01 00:00:00+00'::timestamp with time zone)) WHERE (due IS NOT NULL);


--
-- Name: saferetry_operations_list; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX saferetry_operations_list ON public.saferetry_operations USING btree (provider, state, purged, date_bin('00:00:00.01'::interval, created, '1970-01-01 00:00:00+00'::timestamp with time zone));


--
-- PostgreSQL database dump complete
--


