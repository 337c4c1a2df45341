-- The catalog is derived from the objects, so that they can be searched, sorted and
-- followed to each other without reading their JSON.

CREATE TABLE catalog (
	id      INTEGER PRIMARY KEY,
	subject TEXT NOT NULL UNIQUE,
	kind    TEXT NOT NULL,
	gone    INTEGER NOT NULL,
	moment  INTEGER NOT NULL, -- when it last changed
	label   TEXT NOT NULL,    -- its name, or a job's id padded to sort as a number
	owner   TEXT NOT NULL,    -- a namespace, or a job's user
	status  TEXT NOT NULL,    -- a phase, or a job's state
	words   TEXT NOT NULL,    -- all that a search looks at
	settled INTEGER NOT NULL, -- 1 if it plainly runs, has succeeded or is bound
	failed  INTEGER           -- when a pod last failed, other than by being asked to stop
);
-- Each order has all the columns that filter, so that no list reads more than one index.
CREATE INDEX catalog_by_moment ON catalog (kind, moment, label, gone, owner, status, words);
CREATE INDEX catalog_by_label  ON catalog (kind, label, moment, gone, owner, status, words);
CREATE INDEX catalog_by_owner  ON catalog (kind, owner, moment, label, gone, status, words);
CREATE INDEX catalog_by_status ON catalog (kind, status, moment, label, gone, owner, words);
CREATE INDEX catalog_present   ON catalog (kind, status, settled) WHERE gone = 0;
CREATE INDEX catalog_failed    ON catalog (failed) WHERE failed IS NOT NULL;

-- From when until when a job was on a Slurm node, a pod or volume on a node, or a pod had a claim.
CREATE TABLE catalog_ties (
	id    INTEGER NOT NULL,
	tie   TEXT NOT NULL,
	since INTEGER NOT NULL,
	until INTEGER NOT NULL, -- 1 << 40 while it lasts
	PRIMARY KEY (id, tie)
) WITHOUT ROWID;
CREATE INDEX catalog_ties_by_tie ON catalog_ties (tie, until, since);

CREATE VIEW catalog_source AS SELECT subject, kind, gone,
	iif(kind = 'job', coalesce(unixepoch(coalesce(state ->> 'ended', state ->> 'started', state ->> 'submitted')), updated), updated) AS moment,
	iif(kind = 'job', printf('%010d%s%10s', name, substr(name, length(CAST(name AS INTEGER)) + 1, 1), substr(name, length(CAST(name AS INTEGER)) + 2, 10)), name) AS label,
	coalesce(state ->> 'namespace', state ->> 'user', '') AS owner,
	coalesce(state ->> 'phase', state ->> 'state', '') AS status,
	lower(CASE kind
		WHEN 'job' THEN concat_ws(' ', substr(name, 1, 64), nullif(state ->> 'rawID', name), substr(state ->> 'name', 1, 256), state ->> 'user', state ->> 'partition')
		ELSE concat_ws(' ', concat_ws('/', state ->> 'namespace', name), state ->> 'node', state ->> 'jobID', state ->> 'class', state ->> 'slurmName', state ->> 'slurmNode')
	END) AS words,
	CASE kind
		WHEN 'job' THEN state ->> 'state' IN ('RUNNING', 'COMPLETED')
		WHEN 'volume' THEN state ->> 'phase' = 'Bound'
		WHEN 'pod' THEN state ->> 'phase' = 'Succeeded' OR state ->> 'phase' = 'Running' AND state ->> 'terminating' IS NULL AND state ->> 'reason' IS NULL
			AND NOT EXISTS (SELECT 1 FROM json_each(state, '$.conditions')
				WHERE value ->> 'type' = 'Ready' AND value ->> 'status' != 'True' OR value ->> 'type' = 'DisruptionTarget')
			AND NOT EXISTS (SELECT 1 FROM json_each(state, '$.containers') WHERE value ->> 'waitingReason' IS NOT NULL OR value ->> '$.exit.code' != 0)
	END IS TRUE AS settled,
	iif(kind = 'pod', coalesce(
		(SELECT max(unixepoch(value ->> (run.column1 || '.finished'))) FROM json_each(state, '$.containers') CROSS JOIN (VALUES ('$.exit'), ('$.lastExit')) AS run
			WHERE value ->> (run.column1 || '.code') != 0
				AND unixepoch(value ->> (run.column1 || '.finished')) < coalesce(unixepoch(state ->> 'terminating'), 1 << 40)),
		iif(state ->> 'phase' = 'Failed' AND (state ->> 'terminating' IS NULL OR state ->> 'reason' IS NOT NULL), updated, NULL)), NULL) AS failed
FROM objects WHERE kind != 'event';

CREATE VIEW catalog_ties_source AS SELECT subject,
	kind || way.column3 || iif(way.column2 = '$.claims', (state ->> 'namespace') || '/', '') || value AS tie,
	coalesce(unixepoch(coalesce(state ->> 'started', state ->> 'created')), iif(kind = 'job', updated, 0)) AS since,
	coalesce(unixepoch(state ->> 'ended'), iif(gone, updated, 1 << 40)) AS until
FROM objects
CROSS JOIN (VALUES ('job', '$.nodes', ' on '), ('pod', '$.node', ' on '), ('volume', '$.node', ' on '), ('pod', '$.claims', ' with ')) AS way ON way.column1 = kind
CROSS JOIN json_each(state, way.column2);
