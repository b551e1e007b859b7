-- Patroni runs this once, on the machine that creates the database.
CREATE ROLE waybill LOGIN PASSWORD '{{waybill_password}}';
CREATE DATABASE waybill OWNER waybill;
REVOKE ALL ON DATABASE waybill FROM PUBLIC;
-- Lets `waybill status` show which replica is synchronous.
GRANT pg_read_all_stats TO waybill;
