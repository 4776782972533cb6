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

CREATE FUNCTION public.saferetry_write_1(kinds smallint[], ids text[], versions bigint[], createds timestamp with time zone[], sealeds bytea[], replaced bytea[], keys text[], states text[], providers text[], owners text[], updateds timestamp with time zone[], expiries timestamp with time zone[], dues timestamp with time zone[], purgeds boolean[], OUT written text[], OUT busy text[]) RETURNS record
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
    version integer NOT NULL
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

INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/prepared', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'prepared', 'vellus', 'owner', '\x014d80e4661c24f3e9338808f3ff25bc886fd2b399dc1654a938bdc5c0d2756b4014a41c1f9731836ffdd57d463fd50113090c58d98329a4d82b6a0961ee3716c2fcf61a2b425dba47295874548add3c86942ed228dab4e069f1e0ec72e1b7627647e7fa8c7914f6c4c889b37abf08acac2f5f887e5abb07ea529e3a44ce33ef6ccc1a71272d7f762246071f1ba36e47c998761130d3993a860f4e020a2334b6c03316ebc3c86b16484249952725b899b2d824f88120dbb6046be7ea3f299de3fe6e9c1668759fe3bf9e2982ac1b3a941b37efa8c7aab0602e2edf6b299ab4cba6a0c913aab9d493edeeae2966c925d459edfff6f1196246d4b38d45da126407fa5da384430f5d979a0b4e7831c482180e382c130b07be36308f6ad30dd19be7887b60e2efabe1d1b1ba4ad44638cdf32e1933fbc99acbf52f159513c2e3a81f28951d0f1b7ff9db2b038910b69bab564b8d0ebb5f768641127a93d85ec8b49f063c1c0994fce5197ab458701893bf624546d5c9998c31c546555e07fcbaec97b3ea9cea3ccf9b48a02198b40847aa4fae9d0a003279c1fbcca594616eaeda0f2105725bea5779c8e910b8bc854f2a8e265b2eb1a7208544c766877322064320416687e703f13d4e9f59a3d6577df2eee180b540bfdc214d2ea546a7966a95b71f5332a24d03072e0b0a2dd385eb79bba38e22bfe56ce0000caa15166ca3d63c698f398559a0d97040fad63c12eba906befe55c1771cfcbf858100b085258cada9ffeb28ccd6c03a55f7e106b719aa15315c01bd66a22209b70904f19f2c808541eb4a01578d9fd76630a9d947950741ec7c3f2cfb6ce43ed176462a2117a6e69a4563f6f778fce50b3562eea6e7b49d201e215d6a4580594b990bb43534ddd7bd27641d4e978ec986b6128d4a0e8167f68a0c941dfd2c8a4f0e7ced6818363d0eba8f6121c1a2');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/pending', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'pending', 'vellus', 'owner', '\x014d80e46655df76afd2b32b0e81fa72a4822982059c09acd672fb971c308ea57f4101ba093f5dbb837eab98008bd83b159c59fd5ba98ed254e43bc4133f774d953740d375e90a13b578a43eb0ad4e182bc7d92ee2d8d4bfbfd949efa2ef3e2fa049592fb99356ceb89674361bf07fca665ceabe2b0666ff67f47bb087d6c82247d0607620033d8d9d06a65daf8f550820038d661afc1461e7e53dfe6f09958fff1ecf609570e6276c10526c30e37c52ab612e2ae66ce18b42498fd4068b012ed8a6edee23122a8c1008968a45ad85ce384c434440be207c10a4879daaa6878039efee792d8ab11cae295ed81b70d6e36ce39b2a3f69eef0e92fb89a4f67dc3b0d6e61f0c8a8ff62366ca45793bf0e39431a3380542a3bd1f17ac106eb0a6c18569489f14750031f25e36410ee5d64d8899a2b4b8af47886826409d54c650bd8b91f6990d332efe459e116ba92a34de5f1a5f740afee1d72f596600fc20dcc662ee9a06cb5b24649aa671befd2a2a6b553c4bfc3412882ba14055bf856636d9ad2b17725d1321fef335c41b00e93e9e8012cb2b5b90095adcf8eb01ecf812709b74d00478f05f3a153216cd6fcd707f5a6dfbc1b815ca54014e5c85274556787c0c34ded8a45877e65d6f2fb54a853d6aff6374580e3365ff499fef98ff0ec0b04baf28e4ccac61fc16820fa0d04b97fd622a2fb73f5a982c11f90e2194184f7d73012b059826afd5a0a4601ecd0b7d71aea192d3c7d67d9d4724c85d1358020e39f538f2c8d37f59ee5bc382fe6dc746443de006355a8110a0dbd68a655cf04c0b24e16c4cc5b7700609a10a656271375250fc441ef8197c523c0def20d3e4131c9860bbf1a06d8044f515d72bbae1bbd228d221d143a43d54802f375c44932f58cccbcc960464148600a920e1e6a381c860be5080e2602008f4d5fc712597f01556e9cab0f');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/unknown', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'unknown', 'vellus', 'owner', '\x014d80e46638d87195ec93efa05bc897cac02ccaa090882dac190f4f4c6a9ce2f5691bfdc15b7257008b8ebe7d678818230bf66557ecff83206bb15e2a104e417a92a9fc2f9c733db90736dda22dd8ea4616fd8fba6c429561339daf03170861932bc590169b41c57a6c640446744b87058eb475575199942d322d2c27c6e0d33686d4bba083a98d77fc91a0e35d97c69852c6ef043fb32238adb763d02145dcb0e72c548fc7af6a0d45debad75b752bec5bd709fb3686ec153044f720433e5179602ee471706fa4782ac03f1b69466d8873ae5bfc803abf1c6ea06f6e8a3ac96677c461cfd82af40cb9507c61f0956952f8cb7fd7ad9026596f64cc409e0a8df422b9c99ee8352b91fbc3fddb1ac6b9b6bbe38a0c5a2ec8385f174f95b4767c5afa199a4e93b0df035ff5d37053fa275b6fe5df82690302705f4bd356ea1f069a5c832d30ac10cccfa34189ada83cc49b3ec35ba40e6bb7686c167c68bd154aab6a826dfd7b70aced9f0496bfc17db4f8d2d69034b70f6812f133f3cc48ce245c80ec36a6ebcd8fa9cc0591df2ce8f63b2626b0b6d1200ebd57c67ffea19359ad0a4b2f2f77042b012226dc47a0a0bbbd987d472cba36f0e0d4f37e7160cdc08e25dd71e9e939cd49686c7c83bd96147ce0521f05e73bcd8d8f98386eb2b4882ddaf9c7fab8925ee7a3e866c60e4fc803e38420f91fb69d2296f12496d969ac646b591e88511147d4d503375478928b5cc9f138e396d8004c52f3f09c68adb5c401d411e0e56271e71688e573fef7739acd18fa4240767d4351f705a51129cc509881cff63ca2a8f61b9bf14adb7e88b45f56a8605c0ed873bef2d3e32d6c66518ca0ff45a289c5795d962bf1b6ee455418c5dfffbb8e2946b1a193dfa5e94aa1eff8955656a285f863b55597640fe902ec2185d1171efa30659255c8313f9a24cd871840a1');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/succeeded', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'succeeded', 'vellus', 'owner', '\x014d80e4665fcf5b6cb4e816c5c05b654c5272fe3c5dcb23d87bb27ca7f6f8e379897de25501bdb5ac4eb21d4bc980af3b5ddc3cb84a7ae032f61ddfb6ae59254302365d89d3225f0727a833a12236b39638c73ebfba3a42e54f51a19e84807e86a682a5a6656007a82abc52413bc00aa8378dfa8d740a074f89c2516a4d23b2a5f0b86e5bf7c9803d65ae63e39eb5d0977b0660cf1f760896827b893de25b2e61b4181a1833ae1e73d06ffeba30ab00a5fb30087330e72344ca7e7d4185ebb6fe67a17e433ec7f0e12ac84ee6d633044ff77d025bacfc8a493cdfe307822add6aad93b7d9b529ca01d29dd3d86c0c78ccaf49bff629de75b8c46cad7660b23cf67cfd0c6994c32c67f14a4c3e414cbc572b3e5c6f43a2dd64fa29319837dbfe1c69d072ec03f9ac6de6040d3791d3e0e1682db72ad8dbd9fee29938bbd12d8e47b6d088d7145aa0f96bb26bd5060040f300bb1b5a104e03b34effc9d14d7079b95538e3928408b9e1a326430aa619f51a5f4b546dab776ad7ceb0efedd1e302715be4de6387a5a2353ba79e664567142f8304d11ec88e9f0534eb3d5841abdea749c4d93100810e0df3a82955bc96310a284322ff08f0f8c94c270507821839c346d0abb3ef4eb9e032599ffb911b2a75b41b6087c7b72cab2820e6e47a51e779c827c7da7e37f7937031dceed49c7784ea14a3d9e640369b20f0630b8f8988eee4b3bf7facc226db3f7d1065a71f9c614922383d09ca2807289780e3762ed2fc807c34ede5bd3a22e02adea18264013a88169d40517b0b2b4492d1ad1278aff363b544d0c779aa4ce5681bcc5b2b017a241399acabf957627d9bcade');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/failed', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'failed', 'vellus', 'owner', '\x014d80e46621262a586126e5e472c62689d33eec39fd8cbdd0d0232ff797ea16656390b6d7370ec854a60d7c45d77c2a3b6c981bb5e85b31826b7cb4c5ee8ec8c2e2460a9d0fcfcfce7465239bdff4f10525988a2c31ec8791ada1162a3afb22936bb2775b8c44ee84fad5c06ec55ca2225b8892c926ac91e1feb060e6a2230fca938b6e0f18f4a87fa6f532c2970de7234e38e7588d39ff588d74df82293c73ed99124c8d58f87b63d0e705746125a9b49a23622d6d0b92eca980deebfe064e4ec703ab3e2e0c8f1c9fc79548b2f9af6ca43663a8478605b092691afe2414cb3bd1c14dff0c424a4d6ba8a6a786420928eefc521ad83363be27d9998674575449a1ae7290f0e301ea9e0af54ddeaae35f629e0ed7cc1ecc43600a71b68328714e7a42106500559cc22e5f21477c11671a352a41dff241fc44f3db05397067a44ba7cfe7f4aec0081cfa551cc455dd58925f3c1ec612647b89be851d7d1ca65d01b8d5c3e9f549a38841b2688c556b1c85a457744dd06cb85975733b059c847a40cb10870404e343f600917ee65e4584b89b5f2b048a940d98f7ba479e5e7f32e451237dd112868cd6f59f88baa3c7870f21f50b8810b3455e5b682d2cf23b59ed73e94923550cd9019c5099f49f5e5d5e04276348b8c3f1863f8d914f514403c1e36f8609f3316d150b7f6625668cc8b6dd75f3b151544b85fde65e6afaa5424b6f6381a3a3ad5c9bbf053560724bb0b730b61c830975eadd8e0b619ce61e5c2554a063cd5a7e9672af42204d945cb7b7d966eefe5bd925f603d329d9bf710fe40dbc22eb07ded77d0368382c3743a13ced7bbb79031994c349');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '0001-01-01 00:00:00+00', NULL, NULL, true, 'order/tombstone', '', 'succeeded', '', '', '\x014d80e4668388cacc32162995e621151357174804cbdfcb431b0d41ab5a489e0756a4cd0694edf6fbe5592b9addee833764d3821caa769922b82f0d5acb16e76196fcc4e58fc8cc107038d1b9dbde4b5c266bb6060791d843e3a13db8d82edcc841daecdb1210e4e794cc710610addd6f66077b4cb835a9b68db40b60c1da2c4191a730e115eed6c30d1ed4cdccc0343b29bdd87a');


--
-- Data for Name: saferetry_schema; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.saferetry_schema (version) VALUES (1);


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

CREATE INDEX saferetry_operations_due ON public.saferetry_operations USING btree (owner, due, id) WHERE (due IS NOT NULL);


--
-- Name: saferetry_operations_list; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX saferetry_operations_list ON public.saferetry_operations USING btree (provider, state, purged, created, id);


--
-- PostgreSQL database dump complete
--


