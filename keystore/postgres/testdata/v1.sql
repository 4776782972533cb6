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

INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/prepared', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'prepared', 'vellus', 'owner', '\x014d80e466586de6a0109bd9d953170be758c50a71f606f70a9c9fb3c28c52e418bcc98ba4874ce7bba26e812ba92cfa388382a136da832fcc49d5ddecbd208c038047ab767bfc66d492e1e94664e3a99eee5276531f0b99fdf7cfa629d59180ed04ff05929ab2d3d6c6cbd7dec8cda03da3d998c9f41079439e6f6e1c73936678ef9e037a2f2d70ffdc26ac1af25712ae37c5e2e3b577f403469affd50ad32c21a8fc1ff9da8e7208ca9471d75e1be64ea58d22582ed07dd1d36d0e4f2ec74ebdc9a5ee79ba5bc74d1c088e06f23b58e5aebe808f35f8d7e03e1d6b43f4951203f4f8904acb512be36809d67fae21d488d8aa5ec33f87f49ddb4c16cd84f802f07937ec9a0dd6f209a759c000de729e579366525893f12de184bbe342c30675971e760d22a991d2d255c95e65c59fa82acd16f5c5dd4b837c016b848ee40fbf5c2a112bf4112fb89733c83b5b333bee8ed7c5f880fc026e0a721aacf0413f7f022dcb367ac8bd5014442e92a5fd77fc1b2efe41de116f40678d2c2399c05811d27ed00acc929fd547a0e96da6130effe6de1534202caf225994076147dc1028d061aeaada43de7a8fd6730fa5ac383ca3e1115f547cfcc8d313bace2bc20a3234e515f509349cf232d8ea63ceb9679e4c1deb75dedb08478d60ecb472ebaccd1c1ee09c13f52c206683be62bd01a7ca42cf21219597fa7adfbac693481b2d6696f2360d3f8b9c473a6e336596eb3b5895f8fed91a39b07b908a35b3821e04f22bf0369ec286c1a0515c576960da49aa9e7afd5d495e852cecb7393c6a5af6ced1b3f18e863a33cdff121e2c31fee22c3676d5ef615cda685e6ef7337d47f154c83c0399e050049e0b1a74701be3ffcf18ae8a058d2ef7f06e857210a2007f12645c7faca77f329fb2e39e571ffa3ee2ecb3e0f86d9a1d89f3bf70e2ef3241cf5af5443f3c6bff');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/pending', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'pending', 'vellus', 'owner', '\x014d80e466f94111d1b19b117edb554c7ad9a79764faa73f6cd13a517e86576bbe2211a16b48b6885fc29016beaa04f49a85cea7813c8f84a8636a10bc88fb492e15eee6a20dbdb28222c5434ad5d40da7de1c608b188d827b1a145875f89d9a3d99021dddee03d34f63ebcb17d79e0cae27c2980edc5d20142428a7587ec4cda06717251899535a7008531969bd5c591c5b4b9e09c9742391bd53326742cb02b642e5195dd368dc656ea45ebda2fe557eacc2523374ea87df950964e27dad888dbca242098cb0cb34e1b9d92a46e9c7c17974c8cfb567439eef0feaeb4312fbf7563a515c6fc637d9b8dd76f7025360ca43c499fcda58e88f4f5f129965980d7d2c1f081123583ba7735a9d7722eba6017ba9f735bc13e1b024c5c7f31d2a468b6279c911b4fb449ccf43ff285a309fe6c6bb4bf2a01fa82af4524f45b7005c90a35ead00acefaf183876982db18170dcaa6cbe8ac5f5e04dac0974d524f38ac048daf032c02337c0881ef94b8ff2764171688a86bfe9c0f59b156506f73872e2b9ffec54bf717ed3129b46f7e8c77092ca8266ad26aa63a475a23362a34998c0abf32d95103b01f7a1a9ccc2fb9593108271e74d4048b434e634e6149b57e96a67af779edd5d65c6053178592d9e7b242ffc43f8c549a38bf2239568f7389081dffea07d01b9538cfd7b6e254799830d5b4b114e1218397818c41eea751a945953e0ac644ab442d2551f560d9f55f161ecc152c609eb017cf897a9c558592d062fc79e06e24b02d7d6af954854e85c348b91fefed261042606c45067221ac7b32d1a83549768ea610643cc9d2d357961183a544ddfde7139851cb2988e97477ae0c14b46dd5ca975e6ea682d4ac0ee4825a5a6e9acf84a87ef01b1b19c8f2ae55907537de3f4d2e5813e30122feee7807767634a39cdd8dac01486190196e6b9b8af81446f');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/unknown', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'unknown', 'vellus', 'owner', '\x014d80e466cd10e01b8d4af9b06dc6094b199d6678d7aaff56cd21c69a0e1bfd6dc5141b0d7ee780153706cdcf5de3c126b8c27649748b0b47e56d75dcdd5d9b9adfbf8a3ee4bf60af0fec379f6dd9e11fa016a5e64d6e84da0e227865a89c93603d5688931e2017eba1f3877af5a384c848dd3457e92b77a63fa2a31e348e1ee6ba201a00dab8fcb7777b7bac06370386a25dd1584bd6545fc96ab6ba3478b457b88c50c92dc9d47640d84aef119e604a514d2076a0b3fe2186ec398c742af83c8ea9b3f8259848924831e672374acd286abba105fea3550960116bf28f2dedfbd4778f246a674aa1208bc973d688892e52e6bb58f2b139fde24f726569a8185c8eb1f005fc89ca3618df2607a18e422f7f3f948db52490e03c295b7d63cdd7260f6b231d6550a534a7348b48838a3fc0f4f91d8450b1e227a9c14779dda18913b998fa85e5df94489059423343d7805a971b9ca9ad61369eb9cd7b6ead45f1a172df1c466af0cec374868e42dc591ece1611f6a19db79ae63af045cc107809386569a2d21a1ce8233a45c7d8a4899480460182426e4a36f3f0c5536a14a51ec7e948c31140df7aadaf67e67da0f752ef8cb174c55d05e1ada5b8beb30687a5df4c47baab717826842c263d960d2c24c6e855ce02902a18fe97247f473f1e005a65b5bda8e9652ad023fb275b361e2113e97b6dfa2e8c986712fd45c1fea428deb42af53f1b71abeaaaae6c21792467565eaae0e6313ba5aa5ccf63eb82e58624a468ae5fbe2c0ed043cd10ef6ab35146cd00c18e0ae2128235f18fdc89f80fb4bc63a79d81d602996eddc9679f9af8b19dc16d1e2ef8c25775013417ba7b680e9a3b4dffd4be531e0c31070e395bd1abd30d180656fd66b50d754d1ddd7054f37b3af1cd1682d2723705b5b4c923e6f53f9a1a09238d9f6e234bda21388e33fe5cd0954357');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/succeeded', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'succeeded', 'vellus', 'owner', '\x014d80e466bd3f1d1bdde930808af24bf3497407fff105997e2623ea973421b4da59db4ca0d034f6d4e767582303129da31c49dc4ee01f62827dd3469ccabaf76642aa0440b9a17c820df8c5cf6c3e7c60aad8e822e1ead833380a0c7f7876703f9742d2541b0fde5a358d7399c234631bdebcb99beeff0961647398a7986b26b79ac1b0c5d3a84544d8044f070f7ec8b893565561206412aabb85ff4aa891b80bbdd097c3847ae53189d158352baa03844253c4e9eb8b44f9a8b9d08d123e0fe9b6aadb16fc6811a40a48704ac649a8d6ac4267fc9311d84f7e959bb5bee7ee1993939030ceb5306a8300a6e0ff58d9879596b98ff196543e912bf3288d1ae25f800fc7d6ade42c317735956d676080029308db1f89c958685b74aadedfbb8e50dd681b259e9565f3a6e6190f323218894054346063c544fc227153ad11d603ee5e6dae56024b5edb0f786c2ed34a324781d35734ec5e0f032b67ff861d02acb99c0d2647f0427a121e74c5c5d66810b58ddf34a557c9257402863756ab1886c00371cd0349d46cfd38e1a092f8c86da40136cdabdd291e7f6eeeb9f418ccefd2afdae198f5d9785ea8ec4e1e8130c8799a6d2a8a7b72fc3b539c6905802b1a93e36558d675050d767cd61055f3969d7f40f16d55ed02bb03870dcc68cbcc0ee88e275002c2cb63d6635e8a2869d67bb17027f7ee30c12b9c07a4297b7ca19c85bd3d70fe6864a3b9ef59e2e170fc2a0cb543f29ea924a4b78d36c3c8a0f2818a7dffe7597a5c451066bc3eff795b34bfcfb76f442af775a05865e66f4292cba265b27d1b7bfa6ecc4296d01b5cabb5aa5f9e3183914b9b9c6b43b47c');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/failed', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'failed', 'vellus', 'owner', '\x014d80e4668f546324a769791c475e79840e423a1f45d9f4af924eda662d736896872d9154ecbb0103ee5b494b9512d63c06eea4c4d8f3de274b07d9d6cb21abd0d967dc1812ade616465e5f77ebd53733f720c73f417e186cc4f4e3da76bcd2d0be0b71c5a80ba235f30b55d9163ba122168b048b5d27f99086f9a4467e3967b88701893952ed55398e0c6b0feac26130296b5a822c944d5a17d1373def39f8d4536fa4c2a19c51fc6c9c713237b3197fc84fd20933779a1a99d64f8b9a86f89f29fb713cd8c87f7f7ea598208d2c59d34ca9c3c059ff25ee9f517368b7d22be11b65a077657fa0ff79f798d0f27b1b14725929cd29e6c81604ebaf8118d8a4e7a8ca74930a66ff10c94a4c2a9b70ab5844dd8508a49d29ef4262b62c67f65034fdc1e653c46e80dcfd2953566a7eb2bb7918059ef17729fce24235367c2056b86749e1e995d6d124f3916dd5bf373c5fcbf2b8da861f1dabe7adffec45c245e13ce73611633efc586fa87968393882f21e4ec90540d6f36c3c9c5bc34c67ebf1b88ccce9aafc5d3f5846fe52ab4b524a81f7d482d2d01b84a147528768b18f4a64fdfaf91d0ba7a672d3918db57406658cb2da81a089a4bc441626eb4cdbfcddce8dc8eac940a1bac0ea757a94d2b35bbda85bd18673c24588305867588dd3d3999e920acbb91ac9486434509474d931892be0af4c6b89dba72ae97a5525ef338357af0efb87ba019d0643d14033e7fe9c1591fc28b436c2bb35265d2ce8f11248d080140269b287196b087a6e810df2746dc9e597484190540eb018e23e85caa100bcae2c39e3321d32811bf12ffde5dd84e2d0076b337235');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '0001-01-01 00:00:00+00', NULL, NULL, true, 'order/tombstone', '', 'succeeded', '', '', '\x014d80e466ad467817d6657b94edcec9229c7e14253acdc04e19a68f6af9bd7e97147f23f5fce6bcc5faeb5e799897eb9907dc09e8f3e9a8556bac0237db8ebe43fafdcd08bb87981610a8d6f1b8398752ee98c9fcc445eca88b5eb26aa1188ba91e788cb1fb12a3b2a83ec54297fbc9c3459108d228cd2041e41e8294c1b7efa4447fa2c856e016d90ccdee1b34f7227fc49bfd83');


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


