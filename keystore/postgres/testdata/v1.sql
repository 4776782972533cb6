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

INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/prepared', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'prepared', 'vellus', 'owner', '\x014d80e4660d5662c083470dbc2d7a9d173d6bf2e1192a62db806ddeac8434a72d9a7e1078272f1929427d9b3169e6b1e2fb9a74ab51b35b4357f54d65348feda92a687663cc519bf14e1f4c52e46790cf0a5fdbde6722997a62ab56ab690b64af9c0a2acf7f910c7082172439e281c04a725be31b98f14a56051dcb3280680f61f8b7006000b6d1e197366e6d27234669d20666edc85b8e6f29b60f1087b9f9fb714b9a09d505eac1680231b2cec7d6db90bc5cc95b944dc56a74f78f700f8a30ab54f2b349b290b88a5e3c00fcef41cc8d224e96d37eb26c9cb4c02a937b202e4a95aeeba8a796fe12cbba009c088f6dc5898a0fb386306485401e03747c23f066dfe4b6399b7e67242f160d6deeadd57d096883c0085c6b0cbd5ccbc7d8083041609094da0b8084fdda8f5a03bffba548cf1002e2af3922cf15c511023769d81aed7c36510fa7d167c7269d02e8078ec509fb4e0d562e359724596f6878a9bfa3a53551dcab630b4a2e763dd60c0f64cf45fd929d2c78babb826e290a2d5596774883017da60461f6946107980fa2314c95ecdd5e757d871743b730270380573cdf3f9ce8a497a3ddf9dbb88797bbd450f2bd35106e758b137db2db7a393ba5ce7bb0d2b58322b821599f7f21bb685f24fadc11a32c00b5e09105b00f3168278bff5f8bf786b4e8485ffe91cff39c418daa9a6d426548c7ae3f57f1b86cc24a012fdd172d6fc6e0f067d9d7c318245263f2a074debb86641e7b6f9f09e4d26cfe3173def8bff14f610629810c8270677fc6dbfe3135f0170c9bd483695a43981b2e0dd7832fd21c26adc993d592e818f8a5fac01eed8ca3f3b0273052354639ac17a22f2269f02f9da67296b309d057679551d84e7f577c7595d14dc353d064f24acef557aa68e2aa7fcc076d5a0addc5b74617d655573bfc6f4d2436f5193230f4ce6831b8');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/pending', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'pending', 'vellus', 'owner', '\x014d80e46684241ef0ed14654a112566345363cb5c0f687ac488f063a836fdd8f0f70243621cbd08dcecd5bb4044ae6d9866d0e7fc958370af865ca03c90c1cc25650e4b6a161ccd785852970a3cb1d7c462e0af154b761e2d312dd569cbca1ab8cf0362b3f44b3d3e086780f29c4b27ad7d221249beca60e3dfcdf712e49e0954517d11cd1823310173a695e70e8873e9036d80a1832ef0653a26e53b66fab3ce3944d4f059162bfa82c5ff41ddf4a0d2f343f9576182958d69cae3d01e6c7bb98dc0c932736fd7e505893ddaa0d4b781516ce399501e4c14ee3974483279cb1285974e6f795421fa9b59d99724afe0613074251d6c8463a2878bca357e6b11127538061c332b9f332b2460ff0f8ef1884f732ca60ec4b6fc9ce15bb2b829df8f2eadb428404ae9b4c12b62279a792f53e23a9958b8d7fcdad6f70fc36886af9be4ab03c91bad01ba57f5191f9d7811881c1db211b0b24385253763fc908fe159c88f5cc000778592dff7d920782bf8d7d47d5592687a48eebc3cc637abab4ffbe690911c5196b447cc52e4bf96c2957bd6433890026bfe893c73d791bb6b5208edc128b6a83f8996fc3adcfca9399a1a8824c9dfb65942b0fa9fa080d2ce7dc190bede8735ea6d0147e28003c1de8858d9089210a295efe3081e3da9aecbc0515ccbfeeb99bc0aefb7c8ded920e37d6a776e0b9f39b3391f3da463244af9b10bd1d5d1644f0524122e4bd38bfae8e4b0b4bf41358d32ce1df8a499fb653dda52c50e7abc214e2a9b73714e349bccab543b48cb7d83003ed407d7d6f1da4721e11a6bf8f35a753a588484067bd236924673bb901296b818bf1e9cf01bfb74a82fbced1addc9fbb4277169a3e40c84ff89882c88d51127d23871e5691f4090e07675115633fee918ff6de9b2984b3833331725b4532af466ecbe3dcb88493b03ff13d8825e6b');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', '2026-03-01 00:00:08.123456+00', false, 'order/unknown', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'unknown', 'vellus', 'owner', '\x014d80e46665aab5c35b9cd3b2680f8b6318488dcd25d500c72217973c132b0b1007bf9c7e915634ba50bd3b20a9a55ad6d6a973b6598ed713b0b7f9b9a588c4d754f6c8599dd7054815cb30d58eb8bc305d03c17881a528c2f521eadca73e5678e52b5ff98488b2f0ee55df6c85f015cae46f578bd0e8ae17dc955b236d53cb029aa9f9585635eb4442234a8aeaab34609d30ae6badfffc51b90384a6b370077e83588c3d8537cdaa64872d4e250b158d4748347355488dd92e8b6dd720e073117e88cfc5e206f0ac0f2c1558c0b0de2131f7f13d1b78ac7fe10a0c2c1156feede11ce11f287fc8bf40e788f49a4a3e023f5c4da635b64cec29f93574ad1173fd5a6a66901f5175c362f5d287dbb98ccfb9811bf891509c3c10b61aa7ea29fc199c19d422c47ab0c6d7bd3f2e5b542cecf177aeae820c2a7f5ed80a34272dbdbf13855e8e547ef09f70cb1c8e4cbcf9ac828a2a630a309c5365197356e81ada06a7e0ec4af3e7b9471082fbb533ae84d378cf165f02aee81d08af07f5dee73fe5c1362393c5be8341eb189637b94d93c3111a71171bd1188d915c67aab3990d2293515cd9a3efc2f76094e9386766d4c4006c2d7fa7a1a13ca82567c6e1990c04feb27d5fdc525d28874897a2f2918af40fb2cbb69d2c206529f1222b8d8288e124d2fe03e5412ca2e28baacd5f45520c5ddb35306da5e2c86a899d9895cd6a995feb8fbf4c12026da1e132e2c6cb96af9c8d68e1afcf21956d6e38e1816e5a6d8170ccdc87d908794deb28fb7be53856327bd022a8892a992ac3a4bb0e2b8098d67c08c5faff29d5f8937b06ab6e2758716afef1fbdeb99f4bcff72d7cab7dae6e456760a740caaea5549f2ccc47ad51c9800e6065f762ba6c6dbdd3e61ef647e64c4442a52a8602c64f7d826bca89d7a6d051ba7924f6def121915ec9080fb3cad29239bf');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/succeeded', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'succeeded', 'vellus', 'owner', '\x014d80e466e8d165e56f682fe7877081ee99eca95a65ffdcbaed5a7b0e538d6ca7dc9653435985275c9c857c9a1b37caff392b15a460a27dece2850d865b16f26342ee74b4bd66ea01bf58280a1425be9c14874dcd470ca82e27d78f8e6adacfad6bf59949ad9be8ad488bef54dba71f14ec9f5b403890d17489a8545187a9d22129e0da7ff42803916e3de565ce46ec9a391765c31492bdc31bf7db432ff7b89410677287468e0b761554abba6df87ac695d2c638b6e42f7b24181a0d619da32144c2bdae4e5e54fc7b8b943bb5cd27869751d879be48104f2cff7265c7f1c98a04ad047fef52bb6741f9e8269b850d52b8422cfcba579edefa48c84046d22adcff7bebde01fb101fc0d09cb67d4cf059c118b03ef062fb6ccf9052aff57ae3612cfc73a328710e0eb42e759ecbb8551ab4b6c5885960154773539a52bc7053b8cb3678b4359efc024bffe2c1fd209c40c91d3a22c581269d7b1b07927b613423c435e49cc9816da98bb63c802d2a650f18d7c2ca8601a91512118cbd3cc7c346257774e03604f0be8348904d62476fcef0d2f81223d256fadb59cb05745bc014e2e058bd520d4482cfee04b2c674d84669ba3cd69d85a5e083b44fa5a0070a1901e28bb7e8829a2634bf7ba3c37b498cbf63b3f1b5a814ce119645d0c0c417be3b4465b1dcc9d1ff5b3c257dc825683b8ff053a723745f8126b0712bb2bc54a4ad0eb978f79356c8809f39f0af4b4c43ffcd50e397dc024f65a93e28cb0bc44fc499f244cadcf686021926dece284268034a31bb18dd899a3a96d672489865d6a753f1b8954db752331328368310f405039b9666a94e80ccacd9c4b0');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '2026-03-01 00:00:01.123456+00', '2026-03-01 00:00:03.123456+00', NULL, false, 'order/failed', '0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f', 'failed', 'vellus', 'owner', '\x014d80e4666fd7405094eef9b790c3d4d6a077cbefb76384af8f3eafcdc573e1fc636de0e7cdaf315a38a03111ee0d440e14cb0e2d26603db31fdf580fdae8f59668a2ab30150b070ae751957a62b9fcec6f3c8a2379bb8b6b9391e2f5d1710a073c8a21be32accdd409f79beef4a10f9f4043edf79e18d6ccee35830b6ae0fccd548613f9d0eefd3b77980186cb71fe3a51daaf5ba484550bc7f5dc8590ca00d6fa88c91a4105820d4e49d4da0bff36b43d64b04f243945b1a9b2989d30c367adbaae2634ab1781acec314c5c1d8cf9521367c69c5d2f187ec8240797c13523fc86112d0e102266b8526101ae6ef80faa70ed4e8972faa96608377bb9fc23ef75609fe65f3ddeace8de2b5bd619937ac610bbcfe001e948a76baba4f63820e84f4c5a50d2d3313e474dfdd95aa3820c74a25a019e98869f39adb56407089fcaeecadd916699ce0c37c41b6bed4db2a3b7c059de25cb0b65331e88c3e37b0a2ee12837b47c40e53569194bbfd5f44f323ff7033d9d7ca7e91ce3880992b029b535f8aecd15691701b52af1a44ae0e6fdf004f180cee3c8e876e8112b4491eefd5f7d7cf3d096f6c4b3b696fcb1b1a318f6a93e22a383dc1f0f523cf2408f2b4413f1cdabb9e1e9c5e698a821237ba3f1a48602485789b46daf37784406088d7128904be818211029d56253db0df5e2a50075ddce9e256238671e17ddf39785d08e037cf21f99a1a299394316035cdec70487614af35ea4e06b5c67be29ae45c5e406ce7e625d2cbd64a91994aa44585aad3bee1b4759af26a16027bc6af621ca10bb4a0897bbafd24797f4f9ba03163c17fbca1d075a0630b89b');
INSERT INTO public.saferetry_operations (version, created, updated, key_expires, due, purged, id, key, state, provider, owner, sealed) VALUES (1, '2026-03-01 00:00:00.123456+00', '0001-01-01 00:00:00+00', NULL, NULL, true, 'order/tombstone', '', 'succeeded', '', '', '\x014d80e4662a41fbcc768b676960538a2095508fa96c633e13ae28ef68ffbc8eecf3f786a1db63d10467d9c7ccc9a2a6210921f92b7da922a70776edba206ada2dec12c1e6c92b6c99a2092faf646a2e48ab4e2f7a2290598108c0e75e1dafcb614c692650fcf3eb21dc36da755f93a30ea77cb60e4a9cd261b22eb8087be2faac0cc9485e100af89f00f51cf1d80603f73afddc7f');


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

CREATE INDEX saferetry_operations_due ON public.saferetry_operations USING btree (owner, date_bin('00:00:00.01'::interval, due, '1970-01-01 00:00:00+00'::timestamp with time zone)) WHERE (due IS NOT NULL);


--
-- Name: saferetry_operations_list; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX saferetry_operations_list ON public.saferetry_operations USING btree (provider, state, purged, date_bin('00:00:00.01'::interval, created, '1970-01-01 00:00:00+00'::timestamp with time zone));


--
-- PostgreSQL database dump complete
--


