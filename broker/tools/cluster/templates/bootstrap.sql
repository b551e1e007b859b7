-- Patroni runs this once, on the machine that creates the database.
CREATE ROLE waybill LOGIN PASSWORD '{{waybill_password}}';
CREATE DATABASE waybill OWNER waybill;
REVOKE ALL ON DATABASE waybill FROM PUBLIC;
-- Lets `waybill status` show which replica is synchronous.
GRANT pg_read_all_stats TO waybill;

\connect waybill
-- Each machine's report.py keeps its row up to date.
CREATE ROLE reporter LOGIN PASSWORD '{{reporter_password}}';
GRANT CONNECT ON DATABASE waybill TO reporter;
CREATE EXTENSION pg_freespacemap;
GRANT pg_stat_scan_tables TO reporter;
CREATE TABLE machine_reports (
  name text PRIMARY KEY,
  is_primary boolean NOT NULL,
  disk_free_bytes bigint NOT NULL,
  certificate_expires_at_ms bigint NOT NULL,
  reported_at timestamptz NOT NULL
);
GRANT SELECT, INSERT, UPDATE ON machine_reports TO reporter;

-- The active broker reads this once a second. The disk of a machine that is out of the cluster holds nothing up.
CREATE VIEW waybill_machines AS
SELECT name, certificate_expires_at_ms,
       CASE WHEN reported_at > now() - interval '1 minute'
             AND (is_primary OR name IN (SELECT application_name FROM pg_stat_replication))
            THEN disk_free_bytes END AS disk_free_bytes
FROM machine_reports;
GRANT SELECT ON waybill_machines TO waybill;
